import { groupBy } from '../collections';
import { DAY_MS } from '../duration';
import { isoTime } from '../time';
import { type AgeCandidate, REASONS, summaryOf, type TaskSummary, zeroCounts } from './candidate';
import { type Facts, modelKey, type QueuedTask, type Survey, taskKey } from './survey';

const COUNTERS = [
  'accountsWithIncompleteListing',
  'withinFirstQueuePositions',
  'recentOverflowTasks',
  'modelAgeUnknown',
  // Always 0, since every account has a cap. Readers of the legacy report expect the key.
  'accountThresholdUnknown',
  'runningOverflowProtected',
] as const;

export interface AgeFact {
  /** Absent when the hub gives no time. */
  lastModifiedMs?: number;
}

export interface AgeFindings {
  candidates: AgeCandidate[];
  skipped: Record<(typeof COUNTERS)[number], number>;
}

export interface RankedTask extends QueuedTask {
  position: number;
  threshold: number;
}

/** A model modified at or after this moment is recent. */
export const recentCutoffMs = (nowMs: number, recentModelDays: number): number => nowMs - recentModelDays * DAY_MS;

/** Each completely listed queue as it will stand once the `doomed` tasks are gone. */
export function rankQueues({ policy, accounts, tasks }: Survey, doomed: readonly TaskSummary[]): RankedTask[] {
  const doomedKeys = new Set(doomed.map(taskKey));
  const staying = tasks.filter((task) => !doomedKeys.has(taskKey(task)));
  const queues = groupBy(staying, (task) => task.accountIndex);
  return accounts
    .filter(({ listingErrors }) => listingErrors.length === 0 && !policy.architectureOnly)
    .flatMap(({ index, threshold }) =>
      (queues.get(index) ?? []).map((task, at) => ({ ...task, position: at + 1, threshold })),
    );
}

export const dependsOnAge = ({ status, position, threshold }: RankedTask): boolean =>
  status === 'waiting' && position > threshold;

export function applyAgeRule(survey: Survey, ranked: readonly RankedTask[], ages: Facts<AgeFact>): AgeFindings {
  const cutoffMs = recentCutoffMs(survey.nowMs, survey.policy.recentModelDays);
  const { candidates, skipped }: AgeFindings = { candidates: [], skipped: zeroCounts(COUNTERS) };
  skipped.accountsWithIncompleteListing = survey.accounts.filter((account) => account.listingErrors.length > 0).length;

  for (const task of ranked) {
    const lastModifiedMs = ages.get(modelKey(task))?.lastModifiedMs;
    if (task.position <= task.threshold) skipped.withinFirstQueuePositions += 1;
    else if (task.status === 'running') skipped.runningOverflowProtected += 1;
    else if (lastModifiedMs === undefined) skipped.modelAgeUnknown += 1;
    else if (lastModifiedMs >= cutoffMs) skipped.recentOverflowTasks += 1;
    else {
      candidates.push({
        ...summaryOf(task),
        queuePosition: task.position,
        queueThreshold: task.threshold,
        modelLastModified: isoTime(lastModifiedMs),
        recentCutoff: isoTime(cutoffMs),
        reason: REASONS.age,
      });
    }
  }
  return { candidates, skipped };
}
