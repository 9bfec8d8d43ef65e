import { durationMs } from '../duration';

interface Backoff {
  step: string;
  max: string;
}

const JITTER = 0.1;

/** min(max, step x n), and up to a tenth more, so that what failed together does not come back together. `random` is in [0, 1). */
export function backoffMs({ step, max }: Backoff, times: number, random: number): number {
  return Math.round(Math.min(durationMs(max), durationMs(step) * times) * (1 + JITTER * random));
}
