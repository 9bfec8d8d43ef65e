import type { TaskId } from '../../domain/task-id';
import { inBatches } from '../connection';
import type { SubmissionDb } from './tables';

/** The tasks that each account's queue is expected to hold, so that we notice when they vanish. */
export class WatchedTasks {
  constructor(private readonly db: SubmissionDb) {}

  /** For a task that no listing has shown yet, until when we expect one to; null for the others. */
  async of(account: string): Promise<Map<TaskId, string | null>> {
    const rows = await this.db.selectFrom('watchedTasks').selectAll().where('account', '=', account).execute();
    return new Map(rows.map((row) => [row.taskId, row.awaitedUntil]));
  }

  async accountsWithUnlistedTasks(): Promise<string[]> {
    const unlisted = this.db.selectFrom('watchedTasks').select('account').where('awaitedUntil', 'is not', null);
    return (await unlisted.distinct().execute()).map((row) => row.account);
  }

  async watch(account: string, taskIds: readonly TaskId[], awaitedUntil: string | null): Promise<void> {
    await inBatches(taskIds, (someIds) =>
      this.db
        .insertInto('watchedTasks')
        .values(someIds.map((taskId) => ({ account, taskId, awaitedUntil })))
        .onConflict((conflict) => conflict.columns(['account', 'taskId']).doUpdateSet({ awaitedUntil }))
        .execute(),
    );
  }

  async forget(account: string, taskIds: readonly TaskId[]): Promise<void> {
    await inBatches(taskIds, (someIds) =>
      this.db.deleteFrom('watchedTasks').where('account', '=', account).where('taskId', 'in', someIds).execute(),
    );
  }
}
