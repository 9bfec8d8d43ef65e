import { condition, defineQuery, defineSignal, setHandler } from '@temporalio/workflow';
import type { PlanSummary } from '../../activities/cleanup/planning';
import { explainStop } from '../../domain/cleanup/explain';
import { approvalSchema } from '../../domain/cleanup/input';
import { type PlanUnderReview, reported } from '../../domain/cleanup/report';
import type { CleanupPolicy } from '../../domain/cleanup/survey';
import { durationMs } from '../../domain/duration';
import { describeIssues } from '../../domain/errors';
import { countOf } from '../../domain/numbers';
import { AWAITING_APPROVAL } from '../../domain/progress';
import type { TaskId } from '../../domain/task-id';
import { escapeMarkdown, setProgress } from '../run';
import { readPlanForReview } from './activities';

export type Decision = { outcome: 'approved'; except: TaskId[] } | { outcome: 'rejected' | 'review_expired' };

const planQuery = defineQuery<PlanUnderReview>('plan');
const approveSignal = defineSignal<[unknown?]>('approve');
const rejectSignal = defineSignal('reject');

const ROWS_IN_UI = 200;

/** A list, since the UI squeezes a table's cells together. */
function asMarkdown({ cleanupCandidateCount, cleanupCandidates, accountNames }: PlanUnderReview): string {
  const rows = cleanupCandidates.slice(0, ROWS_IN_UI).map((candidate) => {
    const { accountIndex, taskId, modelId, gpuType, status } = candidate;
    const { rule, numbers } = explainStop(candidate);
    const task = `${modelId} on ${gpuType} (${accountNames[accountIndex - 1]}, ${status})`;
    return `- **${taskId}** ${escapeMarkdown(`${task}, ${rule}: ${numbers}`)}`;
  });
  return [
    `This run would stop ${countOf(cleanupCandidateCount, 'task')}. Send the signal \`approve\` ` +
      '(optionally with `{"except": [task ids]}`) or `reject`. The query `plan` has the details.\n',
    ...rows,
    ...(cleanupCandidateCount > ROWS_IN_UI ? [`\nThese are the first ${ROWS_IN_UI}.`] : []),
  ].join('\n');
}

/** Publishes the plan and waits for a person. The first valid answer counts. */
export async function awaitReview({ planId, candidateCount }: PlanSummary, policy: CleanupPolicy): Promise<Decision> {
  const { accountNames, taskIds, shown } = await readPlanForReview({ planId });
  const plan = { planId, accountNames, cleanupCandidateCount: candidateCount, cleanupCandidates: reported(shown) };
  const publish = (subject?: string): void => setProgress({ stage: AWAITING_APPROVAL, subject }, asMarkdown(plan));
  let decision: Decision | undefined;
  // Signals that came before the plan are delivered as their handler is set. They cannot lift the limit unseen.
  let isBlindlyOverLimit = candidateCount > (policy.maxStops ?? Infinity);

  publish();
  setHandler(planQuery, () => plan);
  setHandler(rejectSignal, () => void (decision ??= { outcome: 'rejected' }));
  setHandler(approveSignal, (payload) => {
    // A slip in `except` would stop the very task that was meant to be left out.
    const { data, error } = approvalSchema.safeParse(payload ?? {});
    const stranger = data?.except.find((taskId) => !taskIds.includes(taskId));
    if (error) publish(`an approval was ignored (${describeIssues(error)})`);
    else if (stranger) publish(`an approval was ignored (task ${stranger} is not in the plan)`);
    else if (isBlindlyOverLimit) publish('an approval was ignored (it came before a plan that is over maxStops)');
    else decision ??= { outcome: 'approved', except: data.except };
  });
  isBlindlyOverLimit = false;

  await condition(() => decision !== undefined, Math.max(1, durationMs(policy.reviewTimeout)));
  return decision ?? { outcome: 'review_expired' };
}
