import PQueue from 'p-queue';

const REVIEW_INTERVAL_MS = 100;
/** Shares of the connections' time that they spend waiting for us to write. */
const SPARE_CAPACITY_BELOW = 0.15;
const BACKLOG_ABOVE = 0.4;
const FEWEST_UNDER_BACKLOG = 4;
const REST_MS = 30_000;

/**
 * The download connections of one worker. Hosts limit each connection's speed, so there are more while we keep up
 * with them. There are fewer when the host pushes back, and when we fall behind: the bytes would only pile up in
 * socket buffers, where a kill loses them.
 */
export class Connections {
  private readonly queue: PQueue;
  private reviewedAtMs = performance.now();
  private narrowedAtMs = -Infinity;
  private waitedMs = 0;

  constructor(private readonly limits: { connections: number; maxConnections: number }) {
    this.queue = new PQueue({ concurrency: limits.connections });
  }

  /** Waits for a connection, and gives the function that frees it. */
  take(signal: AbortSignal): Promise<() => void> {
    // What was learnt from the last download says little about the next.
    const hasRested = this.queue.pending === 0 && performance.now() - this.reviewedAtMs > REST_MS;
    if (hasRested && !this.wasPushedBack) this.queue.concurrency = this.limits.connections;
    return new Promise((taken, aborted) => {
      this.queue.add(() => new Promise<void>((free) => taken(free)), { signal }).catch(aborted);
    });
  }

  /** A connection has delivered bytes, and then waited this long for the disk or for this process. */
  noteDelivery(waitedMs: number): void {
    this.waitedMs += waitedMs;
    const elapsedMs = performance.now() - this.reviewedAtMs;
    if (elapsedMs < REVIEW_INTERVAL_MS) return;
    const { concurrency: width, pending, size: wanted } = this.queue;
    const waitingShare = this.waitedMs / (elapsedMs * Math.max(1, pending));
    [this.reviewedAtMs, this.waitedMs] = [performance.now(), 0];
    if (waitingShare > BACKLOG_ABOVE) {
      this.queue.concurrency = Math.max(Math.min(width, FEWEST_UNDER_BACKLOG), Math.floor(width * 0.8));
    } else if (waitingShare < SPARE_CAPACITY_BELOW && wanted > 0) {
      const wider = this.wasPushedBack ? width + 1 : Math.ceil(width * 1.5);
      this.queue.concurrency = Math.min(this.limits.maxConnections, wider);
    }
  }

  /** The host turned away a request that began at `startedAtMs`. Those that were under way together count once. */
  notePushback(startedAtMs: number): void {
    if (startedAtMs < this.narrowedAtMs) return;
    this.narrowedAtMs = performance.now();
    this.queue.concurrency = Math.max(1, Math.ceil(Math.min(this.queue.concurrency, this.queue.pending) / 2));
  }

  private get wasPushedBack(): boolean {
    return performance.now() - this.narrowedAtMs < REST_MS;
  }
}
