import type { Candidate } from '../../domain/cleanup/candidate';
import { recheckPhase } from '../../domain/cleanup/recheck';
import type { Leftovers, PendingStop, StopError, StopOrder } from '../../domain/cleanup/stop-order';
import { taskKey } from '../../domain/cleanup/survey';
import { InputError } from '../../domain/errors';
import type { TaskId } from '../../domain/task-id';
import { asServiceError, ServiceError } from '../../runtime/service-error';
import { type Attempt, withHeartbeat } from '../attempt';
import type { Services } from '../services';
import { deservesRetry } from '../settle';
import { settleOpenReceipts } from './read-queues';

export interface BatchResult extends Leftovers {
  /** The phase's tasks that are still to be stopped. */
  pending: PendingStop[];
  planIsOld: boolean;
}

type Reply = { accepted: boolean; error?: undefined } | { accepted: false; error: ServiceError };

const idsOf = (entries: readonly { taskId: TaskId }[]): TaskId[] => entries.map(({ taskId }) => taskId);

const certainlyDidNothing = ({ kind, isTransient }: ServiceError): boolean =>
  ['unreachable', 'rate_limited'].includes(kind) || (!isTransient && kind !== 'too_large');

/** Records a batch, sends it once, and records what the queue then shows. Gives the tasks that did not stop. */
async function stopAndConfirm({ platform, store }: Services, attempt: Attempt, order: StopOrder, batch: Candidate[]) {
  const client = platform.account(order.account);
  const taskIds = idsOf(batch);
  attempt.assertCurrent();
  await store.receipts.recordSending(order, batch);
  // No abort signal from here on: once a stop is on its way, even a cancelled run wants its outcome.
  const reply = await client.stopTasks(taskIds, { beforeSend: attempt.assertCurrent }).then(
    (accepted): Reply => ({ accepted }),
    async (error: unknown): Promise<Reply> => {
      if (!(error instanceof ServiceError)) await store.receipts.settle(order, taskIds, 'not_stopped');
      return { accepted: false, error: asServiceError(error) };
    },
  );
  if (reply.error && certainlyDidNothing(reply.error)) {
    await store.receipts.settle(order, taskIds, 'not_stopped');
    return { left: taskIds, error: reply.error };
  }

  const after = await client.listActiveTasks().catch(asServiceError);
  // With no listing to go by, the platform's yes stands, and any other answer leaves the receipts open.
  const activeIds = new Set(after instanceof ServiceError ? (reply.accepted ? [] : taskIds) : idsOf(after));
  const left = taskIds.filter((taskId) => activeIds.has(taskId));
  await store.receipts.settle(
    order,
    taskIds.filter((taskId) => !activeIds.has(taskId)),
    'stopped',
  );
  if (reply.accepted) {
    return {
      left,
      error: new ServiceError('server_error', 'the platform accepted the stop, but still lists the tasks'),
    };
  }
  if (!(after instanceof ServiceError)) await store.receipts.settle(order, left, 'not_stopped');
  return { left, error: reply.error ?? new ServiceError('refused', 'the platform refused the stop') };
}

/** Only the order's own tasks, whatever the caller names: what is stopped is always a subset of the plan. */
function candidatesOf(order: StopOrder, pending: readonly PendingStop[]): Candidate[] {
  const positions = new Map(pending.map(({ taskId, position }) => [taskId, position]));
  return order.candidates
    .filter(({ taskId }) => positions.has(taskId))
    .map((candidate) => ({ ...candidate, recheckedQueuePosition: positions.get(candidate.taskId) }));
}

export const createStoppingActivities = (services: Services) => ({
  /** Rechecks a phase's tasks and stops the next batch in one attempt, so that no retry acts on an old listing. */
  recheckAndStop: ({ orderId, pending }: { orderId: string; pending: PendingStop[] }) =>
    withHeartbeat(async (attempt): Promise<BatchResult> => {
      const { platform, store } = services;
      if (!orderId.startsWith('stop-order-')) throw new InputError(`orderId: ${orderId} is not a stop order`);
      const order = await store.documents.get<StopOrder>(orderId);
      const { account, accountIndex } = order;
      const giveUp = (error: ServiceError, taskIds: TaskId[], prefix = ''): StopError[] => {
        if (deservesRetry(attempt, error)) throw error;
        return [{ accountIndex, taskIds, error: prefix + error.message }];
      };
      attempt.report({ stage: 'stopping tasks', subject: account });

      const readMs = Date.now();
      const tasks = await platform.account(account).listActiveTasks(attempt.signal).catch(asServiceError);
      if (tasks instanceof ServiceError) {
        const errors = giveUp(tasks, idsOf(pending), 'policy_final_recheck_failed: ');
        return { withdrawn: [], goneKeys: [], errors, pending, planIsOld: false };
      }
      await settleOpenReceipts(store.receipts, { account, tasks, readMs }, { holdsAccount: true });

      const { kept, withdrawn, gone } = recheckPhase(candidatesOf(order, pending), tasks, order);
      const planIsOld = kept.length > 0 && Date.now() >= order.expiresMs;
      const batch = planIsOld ? [] : kept.slice(0, order.batchSize);
      const sent = batch.length > 0 ? await stopAndConfirm(services, attempt, order, batch) : undefined;
      return {
        withdrawn,
        goneKeys: gone.map(taskKey),
        errors: sent?.left.length ? giveUp(sent.error, sent.left) : [],
        pending: kept.slice(batch.length).map(({ taskId, recheckedQueuePosition: position }) => ({ taskId, position })),
        planIsOld,
      };
    }),
});
