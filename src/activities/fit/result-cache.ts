import { createHash } from 'node:crypto';
import { durationMs } from '../../domain/duration';
import type { Services } from '../services';

export const digestOf = (value: unknown): string => createHash('sha256').update(JSON.stringify(value)).digest('hex');

/** One kind of cached value, under the lifetime and the size limit of the settings. Writes wait for `save`. */
export class ResultCache<Value> {
  private readonly unsaved = new Map<string, Value>();

  constructor(
    private readonly services: Pick<Services, 'store' | 'settings'>,
    private readonly kind: string,
    private readonly refresh: boolean,
  ) {}

  async get(key: string): Promise<Value | undefined> {
    if (this.refresh) return undefined;
    return (await this.services.store.cache.getMany<Value>(this.kind, [key], this.sinceMs())).get(key)?.value;
  }

  set(key: string, value: Value): void {
    this.unsaved.set(key, value);
  }

  async save(): Promise<void> {
    const { store, settings } = this.services;
    await store.cache.putMany(this.kind, this.unsaved);
    await store.cache.trim(this.kind, { sinceMs: this.sinceMs(), maxEntries: settings.evaluation.cacheEntries });
  }

  private sinceMs(): number {
    return Date.now() - durationMs(this.services.settings.evaluation.cacheLifetime);
  }
}
