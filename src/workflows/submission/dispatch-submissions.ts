import {
  condition,
  continueAsNew,
  defineQuery,
  defineSignal,
  executeChild,
  isCancellation,
  log,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import { z } from 'zod';
import type { Round, RoundRequest } from '../../activities/submission/plan';
import { messageOf } from '../../domain/errors';
import { countOf } from '../../domain/numbers';
import { DISPATCHER, type DispatcherStatus, type Lane } from '../../domain/submission/dispatch';
import { beginRun, exclusiveId, setProgress } from '../run';
import { activities } from './activities';
import { submitModel } from './submit-model';
import { wakeDispatcher } from './wake';

const inputSchema = z.strictObject({
  /** The most active tasks seen in each account. The dispatcher hands it on to its own next run. */
  observedCaps: z.record(z.string(), z.int().nonnegative()).default({}),
  /** A run hands over to the next once its history is longer than this. */
  maxHistoryEvents: z.int().min(20).default(2000),
});

const FIRST_POLL_MS = 1000;
const RESCORE_INTERVAL_MS = 600_000;
/** After this many rounds that could not read a queue, callers are told that nothing more can be sent for now. */
const UNSURE_ROUNDS = 4;

/** Gives free slots to the backlog until that is empty. Every backoff and pause ends on this workflow's timer. */
export async function dispatchSubmissions(input?: z.input<typeof inputSchema>): Promise<void> {
  const lanes = new Map<string, Lane>();
  let hasNews = true;
  let isLooking = true;
  let waitingFor = '';
  let rescoreAtMs = 0;
  setHandler(defineSignal(DISPATCHER.wakeSignal), () => {
    hasNews = true;
    rescoreAtMs = 0;
  });
  setHandler(defineQuery<DispatcherStatus>(DISPATCHER.statusQuery), () => ({
    isResting: !hasNews && !isLooking && lanes.size === 0,
    waitingFor,
  }));
  const { observedCaps, maxHistoryEvents } = await beginRun(inputSchema, input);
  // Started by hand under another id, it would be a second dispatcher.
  if (workflowInfo().workflowId !== exclusiveId(DISPATCHER.id)) return wakeDispatcher();

  async function work(lane: Lane): Promise<void> {
    const { account, entries } = lane;
    lanes.set(account, lane);
    try {
      for (let entry = entries[0]; entry; entry = entries[0]) {
        const result = await executeChild(submitModel, {
          args: [{ ...entry, account, observedCap: observedCaps[account] }],
          workflowId: exclusiveId('submit', entry.id),
          parentClosePolicy: 'ABANDON',
          cancellationType: 'ABANDON',
        });
        entries.shift();
        if (result === 'queue_full') delete observedCaps[account];
        if (result !== 'go_on') break;
      }
      hasNews = true;
    } catch (error) {
      // No news, so the next try waits for the timer. A child of an earlier run may still hold the id.
      log.warn(`a submission to account ${account} could not take its turn: ${messageOf(error)}`);
    } finally {
      lanes.delete(account);
    }
  }

  for (let quietRounds = 0; !isHistoryLong(maxHistoryEvents); quietRounds = hasNews ? 0 : quietRounds + 1) {
    [hasNews, isLooking] = [false, true];
    const rescore = Date.now() >= rescoreAtMs;
    if (rescore) rescoreAtMs = Date.now() + RESCORE_INTERVAL_MS;
    const round = await planOrWait({ busy: [...lanes.values()], observedCaps, rescore });
    if (round.pending === 0 && lanes.size === 0 && !hasNews) return setProgress({ stage: 'finished' });

    Object.assign(observedCaps, round.observedCaps);
    for (const lane of round.lanes) void work(lane);
    isLooking = round.isUnsure && quietRounds < UNSURE_ROUNDS;
    waitingFor = round.waitingFor;
    const stage = `${lanes.size > 0 ? 'sending' : 'waiting'}, with ${countOf(round.pending ?? 0, 'submission')} to go`;
    setProgress({ stage, subject: waitingFor });
    await condition(() => hasNews, Math.max(1, Math.min(FIRST_POLL_MS * 2 ** quietRounds, round.sleepAtMostMs)));
  }

  isLooking = true;
  await condition(() => lanes.size === 0);
  await continueAsNew<typeof dispatchSubmissions>({ observedCaps, maxHistoryEvents });
}

function isHistoryLong(maxEvents: number): boolean {
  const { continueAsNewSuggested, historyLength } = workflowInfo();
  return continueAsNewSuggested || historyLength > maxEvents;
}

/** The backlog must not lose its dispatcher to a store that is down or a setting that is wrong. */
async function planOrWait(request: RoundRequest): Promise<Round> {
  try {
    return await activities.planRound(request);
  } catch (error) {
    if (isCancellation(error)) throw error;
    return { lanes: [], observedCaps: {}, isUnsure: false, waitingFor: messageOf(error), sleepAtMostMs: 60_000 };
  }
}
