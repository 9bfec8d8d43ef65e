import { type Insertable, sql } from 'kysely';
import { compareText } from '../../domain/collections';
import type { Candidate } from '../../domain/submission/dispatch';
import {
  type EntryChange,
  type EntryState,
  type EntryVersion,
  type NewEntry,
  type OwnEntry,
  pairKey,
  type Submission,
} from '../../domain/submission/ledger';
import { inBatches } from '../connection';
import { type FoundTask, markSubmitted } from './ledger';
import { ownEntryId, type SubmissionDb, type SubmissionTables, toEntry } from './tables';

type Combination = Pick<Submission, 'gpu' | 'framework' | 'taskType'>;

/** Our own entries, until they are sent. */
export class Backlog {
  constructor(private readonly db: SubmissionDb) {}

  /** Leaves alone a pair that has an entry, unless that entry was refused before it could be sent. */
  async add(submissions: readonly (NewEntry & { position: number })[]): Promise<void> {
    const queuedAt = new Date().toISOString();
    const rows = submissions
      .map((submission) => ({
        ...submission,
        id: ownEntryId(pairKey(submission)),
        pairKey: pairKey(submission),
        profile: submission.profile && JSON.stringify(submission.profile),
        notes: JSON.stringify(submission.notes),
        origin: 'modelyard',
        dueAt: null,
        queuedAt,
      }))
      .sort((left, right) => compareText(left.id, right.id));
    const renewed = Object.keys(rows[0] ?? {}).map((column) => [column, sql.ref(`excluded.${column}`)] as const);
    await inBatches(rows, (batch) =>
      this.db
        .insertInto('ledger')
        .values(batch as Insertable<SubmissionTables['ledger']>[])
        .onConflict((conflict) =>
          conflict
            .column('id')
            .doUpdateSet({ ...Object.fromEntries(renewed), version: sql`ledger.version + 1` })
            .where('ledger.state', '=', 'refused'),
        )
        .execute(),
    );
  }

  async get(id: string): Promise<OwnEntry | undefined> {
    const entry = this.db.selectFrom('ledger').selectAll().where('id', '=', id).where('origin', '=', 'modelyard');
    const row = await entry.executeTakeFirst();
    return row && toEntry<OwnEntry>(row);
  }

  /** False if the entry has changed since it was seen. */
  async change({ id, version }: EntryVersion, change: EntryChange): Promise<boolean> {
    const { numUpdatedRows } = await this.db
      .updateTable('ledger')
      .set({ dueAt: null, ...change, version: version + 1 })
      .where('id', '=', id)
      .where('version', '=', version)
      .executeTakeFirst();
    return numUpdatedRows > 0n;
  }

  /** Changes those of the entries that are in one of the states `from`. */
  async changeAll(ids: readonly string[], from: readonly EntryState[], change: EntryChange): Promise<void> {
    await inBatches(ids, (someIds) =>
      this.db
        .updateTable('ledger')
        .set((row) => ({ dueAt: null, ...change, version: row('version', '+', 1) }))
        .where('id', 'in', someIds)
        .where('state', 'in', from)
        .execute(),
    );
  }

  markSubmitted(task: FoundTask): Promise<void> {
    return markSubmitted(this.db, task);
  }

  /** The best `limit` due entries of each kind that an account could be restricted to. */
  async candidates(now: string, recentSince: string, limit: number): Promise<Candidate[]> {
    const waiting = this.db.selectFrom('ledger').where('state', '=', 'waiting');
    const candidates: Candidate[] = [];
    for (const { requestedAccount } of await waiting.select('requestedAccount').distinct().execute()) {
      const best = waiting
        .select(['id', 'version', 'priority', 'score', 'queuedAt', 'position', 'requestedAccount'])
        .where('requestedAccount', requestedAccount === null ? 'is' : '=', requestedAccount)
        .where((row) => row.or([row('dueAt', 'is', null), row('dueAt', '<=', now)]))
        // PostgreSQL needs this to see that the index has the order.
        .orderBy('requestedAccount')
        .orderBy('priority', 'desc')
        .orderBy('score', 'desc')
        .orderBy('queuedAt')
        .orderBy('position')
        .limit(limit);
      for (const isRecent of [true, false]) {
        const rows = await best.where(sql`coalesce(last_modified, '')`, isRecent ? '>=' : '<', recentSince).execute();
        candidates.push(...rows.map((row) => ({ ...row, isRecent }) as Candidate));
      }
    }
    return candidates;
  }

  /** When the next entry that is backing off falls due. */
  async nextDueAt(now: string): Promise<string | undefined> {
    const later = this.db.selectFrom('ledger').select('dueAt').where('state', '=', 'waiting').where('dueAt', '>', now);
    return (await later.orderBy('dueAt').limit(1).executeTakeFirst())?.dueAt ?? undefined;
  }

  /** The pair keys of the entries that are waiting or being sent. */
  async pendingPairs(): Promise<string[]> {
    return (await this.pending().select('pairKey').execute()).map((row) => row.pairKey);
  }

  async countPending(): Promise<number> {
    const count = this.pending().select((row) => row.fn.countAll<number>().as('count'));
    return (await count.executeTakeFirstOrThrow()).count;
  }

  /** Brings the scores of waiting entries up to date with what history has learned since they were queued. */
  async rescore(scoreOf: (combination: Combination) => number): Promise<void> {
    const scored = this.pending().select(['gpu', 'framework', 'taskType', 'score']).distinct();
    for (const { score: oldScore, ...combination } of await scored.execute()) {
      const score = scoreOf(combination as Combination);
      if (score === oldScore) continue;
      const waiting = this.db.updateTable('ledger').where('state', '=', 'waiting');
      await waiting
        .set({ score })
        .where((row) => row.and(combination))
        .execute();
    }
  }

  private pending() {
    return this.db.selectFrom('ledger').where('state', 'in', ['waiting', 'sending']);
  }
}
