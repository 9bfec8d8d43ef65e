import { executeChild, isCancellation, sleep } from '@temporalio/workflow';
import { noLeftovers, type OrderSummary } from '../../domain/cleanup/stop-order';
import { durationMs } from '../../domain/duration';
import { messageOf } from '../../domain/errors';
import { exclusiveId, setProgress } from '../run';
import { type AccountResult, stopAccountTasks } from './stop-account-tasks';

const FIRST_WAIT_MS = 500;
const LONGEST_WAIT_MS = 5000;

export const failedOrder = ({ accountIndex, phases }: OrderSummary, error: string): AccountResult => ({
  ...noLeftovers(),
  errors: [{ accountIndex, taskIds: phases.flatMap(({ taskIds }) => taskIds), error }],
  planIsOld: false,
});

/** Hands an order to the account's child. Its fixed id lets one run at a time stop that account's tasks. */
export async function handOver(order: OrderSummary, busyTimeout: string): Promise<AccountResult> {
  const { account } = order;
  const child = { workflowId: exclusiveId('stop', account), staticSummary: 'Stop one account’s tasks' };
  const giveUpMs = Date.now() + durationMs(busyTimeout);
  setProgress({ stage: 'stopping tasks', subject: account });

  for (let waitMs = FIRST_WAIT_MS; ; waitMs = Math.min(waitMs * 2, LONGEST_WAIT_MS)) {
    try {
      return await executeChild(stopAccountTasks, { ...child, args: [order] });
    } catch (error) {
      if (isCancellation(error)) throw error;
      if ((error as Error).name !== 'WorkflowExecutionAlreadyStartedError') return failedOrder(order, messageOf(error));
    }
    if (Date.now() >= giveUpMs) {
      return failedOrder(
        order,
        `account_busy: another run was still stopping tasks of ${account} after ${busyTimeout}`,
      );
    }
    setProgress({ stage: 'waiting for another run to finish', subject: account });
    await sleep(waitMs);
  }
}
