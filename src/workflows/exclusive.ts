import { sleep, workflowInfo } from '@temporalio/workflow';

const SHORTEST_WAIT_MS = 500;
/** Every try lengthens the history, so a long wait looks less and less often. */
const SHARE_OF_WAIT = 1 / 20;

/** An id that only one open run can hold. Other installations may share the namespace, but not the task queue. */
export const exclusiveId = (...parts: string[]): string => [workflowInfo().taskQueue, ...parts].join('/');

export const isIdTaken = (error: unknown): boolean =>
  error instanceof Error && error.name === 'WorkflowExecutionAlreadyStartedError';

/** Starts a child once no other run holds its id. After `patienceMs`, it throws an error that `isIdTaken` knows. */
export async function startInTurn<Handle>(
  start: () => Promise<Handle>,
  { onWait, patienceMs = Infinity }: { onWait: () => void; patienceMs?: number },
): Promise<Handle> {
  const sinceMs = Date.now();
  for (;;) {
    try {
      return await start();
    } catch (error) {
      if (!isIdTaken(error) || Date.now() - sinceMs >= patienceMs) throw error;
    }
    onWait();
    await sleep(Math.max(SHORTEST_WAIT_MS, (Date.now() - sinceMs) * SHARE_OF_WAIT));
  }
}
