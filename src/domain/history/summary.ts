import { roundHalfEven } from '../numbers';
import type { TaskFacts } from './records';

export type Outcome = 'success' | 'failure' | 'pending';
type Result = Pick<TaskFacts, 'status' | 'verifyResult'>;

const BROKEN = ['failed', 'error', 'cancelled'];
const WAITING = ['waiting', 'queued'];
const RUNNING = ['running', 'processing'];
export const ACTIVE_STATUSES = [...WAITING, ...RUNNING];

/** Scripts written for the legacy reports look these labels up, so the JSON keeps them in Chinese. */
const LABELS = { broken: '参数/模板问题', unknown: '排队中/未知', noLog: '日志缺失', rejected: '验证失败' };

export const LABELS_IN_ENGLISH: Record<string, string> = {
  [LABELS.broken]: 'job broke or was cancelled',
  [LABELS.unknown]: 'failed while still queued',
  [LABELS.noLog]: 'verification failed, no log link',
  [LABELS.rejected]: 'verification failed',
};

export interface Summary {
  total: number;
  successCount: number;
  failureCount: number;
  pendingCount: number;
  runningCount: number;
  waitingCount: number;
  successRate: number;
  failureRate: number;
  pendingRate: number;
  statusCounts: Record<string, number>;
  verifyResultCounts: Record<string, number>;
  /** Pending tasks are in it too, as in the legacy reports. Never show it as failures. */
  failureBreakdown: Record<string, number>;
  /** Adds up to `failureCount`. */
  failuresByLabel: Record<string, number>;
}

export interface CombinationSummary extends Summary {
  taskType: string;
  gpuType: string;
  framework: string;
}

export function outcomeOf({ status, verifyResult }: Result): Outcome {
  if (status === 'success' && (verifyResult ?? 0) > 0) return 'success';
  return (verifyResult ?? 0) < 0 || BROKEN.includes(status) ? 'failure' : 'pending';
}

function labelOf({ status, verifyResult, hasLog }: TaskFacts): string {
  if (BROKEN.includes(status)) return LABELS.broken;
  if (ACTIVE_STATUSES.includes(status) || (verifyResult ?? 0) >= 0) return LABELS.unknown;
  return hasLog ? LABELS.rejected : LABELS.noLog;
}

export function countBy<T>(values: readonly T[], keyOf: (value: T) => string): Record<string, number> {
  const counts = new Map<string, number>();
  for (const key of values.map(keyOf)) counts.set(key, (counts.get(key) ?? 0) + 1);
  return Object.fromEntries(counts);
}

export function summarize(tasks: readonly TaskFacts[]): Summary {
  const unsuccessful = tasks.filter((task) => outcomeOf(task) !== 'success');
  const failures = unsuccessful.filter((task) => outcomeOf(task) === 'failure');
  const pending = unsuccessful.filter((task) => outcomeOf(task) === 'pending');
  const successCount = tasks.length - unsuccessful.length;
  const rateOf = (count: number): number => count && roundHalfEven(count / tasks.length, 4);
  return {
    total: tasks.length,
    successCount,
    failureCount: failures.length,
    pendingCount: pending.length,
    runningCount: pending.filter(({ status }) => RUNNING.includes(status)).length,
    waitingCount: unsuccessful.filter(({ status }) => WAITING.includes(status)).length,
    successRate: rateOf(successCount),
    failureRate: rateOf(failures.length),
    pendingRate: rateOf(pending.length),
    statusCounts: countBy(tasks, ({ status }) => status),
    verifyResultCounts: countBy(tasks, ({ verifyResult }) => String(verifyResult ?? 'None')),
    failureBreakdown: countBy(unsuccessful, labelOf),
    failuresByLabel: countBy(failures, labelOf),
  };
}
