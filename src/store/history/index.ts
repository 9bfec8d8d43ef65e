import type { Kysely, Migration } from 'kysely';

export type HistoryTables = object;

export const historyMigration: Migration = { up: () => Promise.resolve() };

export function historyQueries(db: Kysely<HistoryTables>): Record<never, never> {
  void db;
  return {};
}
