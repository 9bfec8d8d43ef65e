import pLimit from 'p-limit';
import { chunk } from '../../domain/collections';
import { durationMs } from '../../domain/duration';
import { classifyLog } from '../../domain/history/failure-log';
import { outcomeOf } from '../../domain/history/summary';
import { ServiceError } from '../../runtime/service-error';
import type { StoredTask } from '../../store/history/archive';
import type { TaskFinding } from '../../store/history/findings';
import { readTasks } from '../../store/history/statistics';
import type { Attempt } from '../attempt';
import type { Services } from '../services';

export interface LogsRequest {
  accounts: string[];
  /** When the sync began. */
  startedMs: number;
  /** From this attempt on, a log that cannot be fetched is left to the next sync. */
  lastAttempt: number;
}

const PARALLEL_READS = 6;
const LOGS_PER_WRITE = 60;

/** Newest first. A cancelled task's log says nothing of its model. */
async function unreadFailures(
  { store, settings }: Services,
  { accounts, startedMs }: LogsRequest,
): Promise<StoredTask[]> {
  const period = { startMs: startedMs - durationMs(settings.history.logMaxAge), endMs: Number.MAX_SAFE_INTEGER };
  const { tasks } = await readTasks(store, period);
  const settled = await store.findings.settledTaskIds(startedMs);
  return tasks
    .filter((task) => outcomeOf(task) === 'failure' && ['success', 'failed', 'error'].includes(task.status))
    .filter(({ taskId = '', account = '' }) => accounts.includes(account) && !settled.has(taskId))
    .sort((left, right) => (right.timeMs ?? 0) - (left.timeMs ?? 0));
}

/** Records what each log shows. One log that cannot be read holds up no other. */
export async function readFailureLogs(services: Services, request: LogsRequest, attempt: Attempt): Promise<void> {
  const { store, platform } = services;
  const failures = await unreadFailures(services, request);
  const limit = pLimit(PARALLEL_READS);
  const troubles: ServiceError[] = [];

  const read = async ({ taskId = '', account = '' }: StoredTask): Promise<TaskFinding[]> => {
    try {
      const log = await platform.account(account).readLog(taskId, attempt.signal);
      return [{ ...classifyLog(log), taskId, readAtMs: Date.now() }];
    } catch (error) {
      if (!(error instanceof ServiceError)) throw error;
      if (error.isTransient) troubles.push(error);
      if (error.isTransient && attempt.number < request.lastAttempt) return [];
      return [{ cause: 'no_log', excerpt: error.message, taskId, readAtMs: Date.now() }];
    }
  };

  for (const [at, batch] of chunk(failures, LOGS_PER_WRITE).entries()) {
    attempt.report({ stage: 'reading failure logs', done: at * LOGS_PER_WRITE, total: failures.length });
    const troublesBefore = troubles.length;
    await store.findings.record((await limit.map(batch, read)).flat());
    const platformIsDown = troubles.length - troublesBefore === LOGS_PER_WRITE;
    if (platformIsDown) throw troubles[troublesBefore]!;
  }
  if (troubles[0] && attempt.number < request.lastAttempt) throw troubles[0];
}
