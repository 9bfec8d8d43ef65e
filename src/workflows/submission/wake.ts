import { isCancellation, log } from '@temporalio/workflow';
import { messageOf } from '../../domain/errors';
import { activities } from './activities';

/** For a run with `execute` that has freed slots. It does not fail that run: a dispatcher also looks by itself. */
export async function wakeDispatcher(): Promise<void> {
  try {
    await activities.wakeDispatcher();
  } catch (error) {
    if (isCancellation(error)) throw error;
    log.warn(`could not wake the dispatcher: ${messageOf(error)}`);
  }
}
