import type { Kysely, Migration } from 'kysely';

export type SubmissionTables = object;

export const submissionMigration: Migration = { up: () => Promise.resolve() };

export function submissionQueries(db: Kysely<SubmissionTables>): object {
  void db;
  return {};
}
