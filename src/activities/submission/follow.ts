import { Context } from '@temporalio/activity';
import { WorkflowNotFoundError } from '@temporalio/client';
import { DISPATCHER, type DispatcherStatus } from '../../domain/submission/dispatch';
import { pairKey, type SubmissionItem } from '../../domain/submission/ledger';
import { itemNow, reportOf, type SubmitResult } from '../../domain/submission/report';
import { dispatcherId, signalDispatcher } from '../../runtime/temporal/dispatcher';
import type { Store } from '../../store/store';
import type { Services } from '../services';

const ITEMS_IN_RESULT = 200;
const QUERY_TIMEOUT_MS = 3000;
const AT_WORK: DispatcherStatus = { isResting: false, waitingFor: '' };

/** False if the backlog is empty, and so nothing was woken. */
export async function wakeDispatcher(store: Store): Promise<boolean> {
  const { client, info } = Context.current();
  if ((await store.backlog.countPending()) === 0) return false;
  await signalDispatcher(client, info.taskQueue);
  return true;
}

/** Undefined when none is running. */
async function askDispatcher(): Promise<DispatcherStatus | undefined> {
  const { client, info } = Context.current();
  const dispatcher = client.workflow.getHandle(dispatcherId(info.taskQueue));
  try {
    if ((await dispatcher.describe()).status.name !== 'RUNNING') return undefined;
    const ask = () => dispatcher.query<DispatcherStatus>(DISPATCHER.statusQuery);
    return await client.withDeadline(Date.now() + QUERY_TIMEOUT_MS, ask);
  } catch (error) {
    return error instanceof WorkflowNotFoundError ? undefined : AT_WORK;
  }
}

export const createFollowActivities = ({ store }: Services) => ({
  wakeDispatcher: () => wakeDispatcher(store),

  /** How far a run's items have got. A backlog that has lost its dispatcher gets a new one. */
  async lookAtDispatch(itemsId: string) {
    const status = (await askDispatcher()) ?? { ...AT_WORK, isResting: !(await wakeDispatcher(store)) };
    const items = await store.documents.get<SubmissionItem[]>(itemsId);
    const pendingPairs = new Set(await store.backlog.pendingPairs());
    return { ...status, total: items.length, pending: items.filter((item) => pendingPairs.has(pairKey(item))).length };
  },

  async reportSubmissions(run: { itemsId: string; execute: boolean; waitingFor?: string }): Promise<SubmitResult> {
    const checked = await store.documents.get<SubmissionItem[]>(run.itemsId);
    const entries = await store.ledger.entriesOf(run.execute ? checked : []);
    const items = checked.map((item) => itemNow(item, entries.get(pairKey(item))?.at(-1), run.waitingFor));
    const report = reportOf(items, await store.pauses.inForce(Date.now()), run.execute);
    const reportId = await store.documents.putReport('submit', report);
    return { ...report, items: items.slice(0, ITEMS_IN_RESULT), reportId };
  },
});
