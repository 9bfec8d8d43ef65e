import { hash } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { durationMs } from '../../domain/duration';
import type { Services } from '../services';

export const digestOf = (value: unknown): string => hash('sha256', JSON.stringify(value));

/** One kind of cached value, under the lifetime and the size limit of the settings. Writes wait for `save`. */
export class ResultCache<Value> {
  private readonly unsaved = new Map<string, Value>();
  private readonly wanted: string[] = [];
  private lookup?: Promise<Map<string, { value: Value }>>;

  constructor(
    private readonly services: Pick<Services, 'store' | 'settings'>,
    private readonly kind: string,
    private readonly refresh: boolean,
  ) {}

  async get(key: string): Promise<Value | undefined> {
    if (this.refresh) return undefined;
    this.wanted.push(key);
    // The keys that are asked for in one turn of the event loop share a query.
    this.lookup ??= nextTurn().then(() => {
      this.lookup = undefined;
      return this.services.store.cache.getMany<Value>(this.kind, this.wanted.splice(0), this.sinceMs());
    });
    return (await this.lookup).get(key)?.value;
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
