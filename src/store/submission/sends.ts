import type { Consequences } from '../../domain/submission/consequences';
import { ALL_ACCOUNTS, type Attempt, type EntryVersion } from '../../domain/submission/ledger';
import type { ReplyMeaning } from '../../domain/submission/replies';
import { markSubmitted } from './ledger';
import { Pauses } from './pauses';
import type { SubmissionDb } from './tables';
import { WatchedTasks } from './watched-tasks';

type Intent = Pick<Attempt, 'account' | 'strategyId' | 'templateId' | 'configParams'>;
export type Claim = Pick<Attempt, 'entryId' | 'number' | 'account' | 'startedAt'>;

/** The record of each send, before and after. At-most-once rests on `claim`. */
export class Sends {
  constructor(private readonly db: SubmissionDb) {}

  /**
   * Takes the right to send the entry once, and records the intent with it. Of any number of callers who saw one
   * version, in any processes, one gets a claim: both engines apply the condition and the change as one step.
   */
  claim({ id, version }: EntryVersion, intent: Intent): Promise<Claim | undefined> {
    const { account, templateId } = intent;
    return this.db.transaction().execute(async (db) => {
      const startedAt = new Date().toISOString();
      const pauses = db
        .selectFrom('accountPauses')
        .select('cause')
        .where('accountPauses.account', 'in', [account, ALL_ACCOUNTS])
        .where((pause) => pause.or([pause('until', 'is', null), pause('until', '>', startedAt)]));
      const claimed = await db
        .updateTable('ledger')
        .set({ state: 'sending', version: version + 1, reason: null, dueAt: null })
        .set((row) => ({ account, templateId, submitTime: startedAt, attempts: row('attempts', '+', 1) }))
        .where((row) => row.and({ id, version, state: 'waiting' }))
        .where((row) => row.not(row.exists(pauses)))
        .returning('attempts')
        .executeTakeFirst();
      if (!claimed) return undefined;
      const claim = { entryId: id, number: claimed.attempts, account, startedAt };
      await db
        .insertInto('submissionAttempts')
        .values({ ...intent, ...claim })
        .execute();
      return claim;
    });
  }

  /** Records the reply and all that follows from it, or none of it. A reply that comes late never undoes a later attempt. */
  record(
    { entryId: id, number, account }: Claim,
    reply: ReplyMeaning,
    { task, change, pause }: Consequences,
  ): Promise<void> {
    const { outcome, httpStatus = null, code, message = null } = reply;
    return this.db.transaction().execute(async (db) => {
      await db
        .updateTable('submissionAttempts')
        .set({ outcome, httpStatus, code: code?.toString() ?? null, message, endedAt: new Date().toISOString() })
        .where((row) => row.and({ entryId: id, number }))
        .execute();
      if (task) {
        await markSubmitted(db, { id, account, taskId: task.taskId, reason: null });
        await new WatchedTasks(db).watch(account, [task.taskId], task.awaitedUntil);
        await db.deleteFrom('fullQueues').where('account', '=', account).execute();
      }
      if (change) {
        await db
          .updateTable('ledger')
          .set((row) => ({ ...change, version: row('version', '+', 1) }))
          .$if(change.state === 'waiting', (update) => update.set({ account: null }))
          .where((row) => row.and({ id, attempts: number }))
          .where('state', 'in', ['sending', 'unconfirmed'])
          .execute();
      }
      if (pause) await new Pauses(db).put(pause);
    });
  }

  /** Counts one more full queue since the account's last accepted submission. */
  async countFullQueue(account: string): Promise<number> {
    const { times } = await this.db
      .insertInto('fullQueues')
      .values({ account, times: 1 })
      .onConflict((conflict) =>
        conflict.column('account').doUpdateSet((row) => ({ times: row('fullQueues.times', '+', 1) })),
      )
      .returning('times')
      .executeTakeFirstOrThrow();
    return times;
  }

  /** For each attempt that started at or after `since`, the latest time at which it can have reached the platform. */
  async timesSince(since: string): Promise<string[]> {
    const attempts = this.db.selectFrom('submissionAttempts').select(['startedAt', 'endedAt']);
    return (await attempts.where('startedAt', '>=', since).execute()).map((row) => row.endedAt ?? row.startedAt);
  }
}
