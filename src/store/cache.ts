import type { Kysely } from 'kysely';
import { inBatches } from './connection';

export interface CacheTables {
  cache: { kind: string; key: string; json: string; saved_ms: number };
}

export interface Cached<Value> {
  value: Value;
  savedMs: number;
}

/** Values that can be fetched or computed again. The reader says how old they may be. */
export class Cache {
  constructor(private readonly db: Kysely<CacheTables>) {}

  async getMany<Value>(kind: string, keys: readonly string[], sinceMs: number): Promise<Map<string, Cached<Value>>> {
    const fresh = this.db
      .selectFrom('cache')
      .select(['key', 'json', 'saved_ms'])
      .where('kind', '=', kind)
      .where('saved_ms', '>=', sinceMs);
    const rows = await inBatches(keys, (someKeys) => fresh.where('key', 'in', someKeys).execute());
    return new Map(rows.map((row) => [row.key, { value: JSON.parse(row.json) as Value, savedMs: row.saved_ms }]));
  }

  async putMany(kind: string, values: ReadonlyMap<string, unknown>, savedMs = Date.now()): Promise<void> {
    // In key order, so that two PostgreSQL writers cannot deadlock.
    const rows = [...values.keys()]
      .sort()
      .map((key) => ({ kind, key, json: JSON.stringify(values.get(key)), saved_ms: savedMs }));
    await inBatches(rows, (someRows) =>
      this.db
        .insertInto('cache')
        .values(someRows)
        .onConflict((conflict) =>
          conflict
            .columns(['kind', 'key'])
            .doUpdateSet((row) => ({ json: row.ref('excluded.json'), saved_ms: savedMs })),
        )
        .execute(),
    );
  }

  /** Drops what was saved before `sinceMs`, and the oldest entries beyond `maxEntries`. */
  async trim(kind: string, { sinceMs, maxEntries }: { sinceMs: number; maxEntries?: number }): Promise<void> {
    const entries = this.db.deleteFrom('cache').where('kind', '=', kind);
    await entries.where('saved_ms', '<', sinceMs).execute();
    if (maxEntries === undefined) return;
    const newest = this.db.selectFrom('cache').select('key').where('kind', '=', kind).orderBy('saved_ms', 'desc');
    await entries.where('key', 'not in', newest.limit(maxEntries)).execute();
  }
}
