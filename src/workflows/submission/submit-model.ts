import { sleep } from '@temporalio/workflow';
import type { Doubt } from '../../activities/submission/settle';
import type { Assignment, TurnResult } from '../../domain/submission/dispatch';
import { invalidInput, setProgress } from '../run';
import { activities } from './activities';

/** A listing that fails shows nothing, so it does not count as a look. This bounds how many may fail. */
const TRIES_PER_LOOK = 3;

/** One turn of one pair: check, claim, send once, and settle what the reply left open. */
export async function submitModel(assignment: Assignment): Promise<TurnResult> {
  if (!assignment?.id) throw invalidInput('input: id: only the dispatcher starts this workflow; start submitModels');
  setProgress({ stage: 'sending', subject: assignment.account });
  const { result, doubt } = await activities.sendOnce(assignment);
  if (!doubt) return result;

  setProgress({ stage: 'looking for the task', subject: assignment.account });
  if (!(await findsTask(doubt))) await activities.leaveUnconfirmed(doubt);
  return result;
}

async function findsTask(doubt: Doubt): Promise<boolean> {
  for (let tries = 0, looks = 0; looks < doubt.looks && tries < doubt.looks * TRIES_PER_LOOK; tries += 1) {
    if (tries > 0) await sleep(doubt.intervalMs);
    const seen = await activities.lookForTask(doubt);
    if (seen === 'settled') return true;
    if (seen === 'absent') looks += 1;
  }
  // With no reply on record, the sender may be alive and its request still on the way.
  if (Date.now() >= doubt.inFlightUntilMs) return false;
  await sleep(doubt.inFlightUntilMs - Date.now());
  return (await activities.lookForTask(doubt)) === 'settled';
}
