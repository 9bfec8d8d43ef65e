import type { Progress } from '../domain/progress';

const SAMPLE_INTERVAL_MS = 100;
const RATE_WINDOW_MS = 5000;

/** Counts the bytes of one stage, and reports them with the recent rate and the time left. */
export class Meter {
  private readonly samples = [{ atMs: performance.now(), flowedBytes: 0 }];
  private flowedBytes = 0;

  constructor(
    private readonly progress: Progress & { done: number; total: number },
    private readonly report: (progress: Progress) => void,
  ) {
    this.sample();
  }

  get remainingBytes(): number {
    return Math.max(0, this.progress.total - this.progress.done);
  }

  /** Bytes that count toward the rate. */
  readonly flow = (bytes: number): void => {
    this.flowedBytes += bytes;
    this.progress.done += bytes;
    const isDue = performance.now() - (this.samples.at(-1)?.atMs ?? 0) >= SAMPLE_INTERVAL_MS;
    if (isDue || this.remainingBytes === 0) this.sample();
  };

  /** Bytes that were there already or, if negative, that turned out to be of no use. */
  skip(bytes: number): void {
    this.progress.done += bytes;
    this.sample();
  }

  sample(): void {
    const now = { atMs: performance.now(), flowedBytes: this.flowedBytes };
    while (now.atMs - (this.samples[1]?.atMs ?? now.atMs) > RATE_WINDOW_MS) this.samples.shift();
    const { atMs, flowedBytes } = this.samples[0] ?? now;
    this.samples.push(now);
    const ratePerSecond = Math.round(((now.flowedBytes - flowedBytes) / (now.atMs - atMs)) * 1000);
    const pace = ratePerSecond > 0 && { ratePerSecond, secondsLeft: Math.ceil(this.remainingBytes / ratePerSecond) };
    this.report({ ...this.progress, done: this.progress.total - this.remainingBytes, unit: 'bytes', ...pace });
  }
}
