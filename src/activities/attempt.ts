import { setMaxListeners } from 'node:events';
import { Context } from '@temporalio/activity';
import type { Progress } from '../domain/progress';

export interface Attempt {
  /** Counts from 1. */
  number: number;
  /** Aborted when the activity is cancelled or has timed out, or the worker is stopping. */
  signal: AbortSignal;
  /** Sets what the next heartbeats say. */
  report: (progress: Progress) => void;
  /** Call just before a request that cannot be undone. Throws if Temporal may have given up on this attempt. */
  assertCurrent: () => void;
}

const HEARTBEAT_INTERVAL_MS = 250;
/** A heartbeat reaches the server later than we make it, so our own view of the timeout must be shorter. */
const SAFE_SHARE_OF_TIMEOUT = 0.7;

/** Runs an activity's work with a steady heartbeat, which is also how it hears of a cancellation. */
export async function withHeartbeat<Result>(work: (attempt: Attempt) => Promise<Result>): Promise<Result> {
  const context = Context.current();
  const { info, cancellationSignal: signal } = context;
  // Every request in flight listens to it.
  setMaxListeners(0, signal);
  const deadlineMs = Date.now() + info.startToCloseTimeoutMs * SAFE_SHARE_OF_TIMEOUT;
  let progress: Progress | undefined;
  let lastBeatMs = Date.now();
  let longestSilenceMs = 0;

  const beat = (): void => {
    longestSilenceMs = Math.max(longestSilenceMs, Date.now() - lastBeatMs);
    lastBeatMs = Date.now();
    context.heartbeat(progress);
  };
  const assertCurrent = (): void => {
    signal.throwIfAborted();
    beat();
    const wasFrozen = longestSilenceMs > (info.heartbeatTimeoutMs || Infinity) * SAFE_SHARE_OF_TIMEOUT;
    if (wasFrozen || Date.now() > deadlineMs) throw new Error('this attempt is past its deadline, so it sent nothing');
  };

  const timer = setInterval(beat, HEARTBEAT_INTERVAL_MS);
  try {
    return await work({ number: info.attempt, signal, report: (next) => void (progress = next), assertCurrent });
  } finally {
    clearInterval(timer);
  }
}
