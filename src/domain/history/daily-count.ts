import { isWithin, type Period } from '../time';
import type { ArchivedTask, LedgerFacts } from './records';

export interface DailyCount {
  platformTaskCount: number;
  ledgerOnlyCount: number;
  totalCount: number;
}

type DatedTask = Pick<ArchivedTask, 'taskId' | 'createdMs' | 'timeMs'>;

/** The platform need not say when it created a task. Then the ledger knows, or else the last change must do. */
export function tasksCreatedOn(day: Period, tasks: readonly DatedTask[], ledger: readonly LedgerFacts[]): DatedTask[] {
  const submitted = new Map(ledger.filter(({ taskId }) => taskId).map((entry) => [entry.taskId, entry.submittedAtMs]));
  return tasks.filter(({ taskId, createdMs, timeMs }) => isWithin(createdMs ?? submitted.get(taskId) ?? timeMs, day));
}

/** Each id counts once, and so does each entry without one. */
const countOnce = (entries: readonly { taskId?: string }[]): number =>
  new Set(entries.map(({ taskId }, at) => taskId ?? at)).size;

export function countDay(day: Period, tasks: readonly DatedTask[], ledger: readonly LedgerFacts[]): DailyCount {
  const listed = new Set(tasks.map(({ taskId }) => taskId));
  const platformTaskCount = countOnce(tasks);
  const ledgerOnlyCount = countOnce(
    ledger.filter(({ taskId, submittedAtMs }) => isWithin(submittedAtMs, day) && !(taskId && listed.has(taskId))),
  );
  return { platformTaskCount, ledgerOnlyCount, totalCount: platformTaskCount + ledgerOnlyCount };
}
