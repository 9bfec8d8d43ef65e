import { setTimeout as sleep } from 'node:timers/promises';
import PQueue from 'p-queue';
import { ServiceError } from './service-error';

/** A longer wait belongs in Temporal's retry delay, where it is durable and visible. */
const LONGEST_PAUSE_MS = 3000;
const WIDEST = 256;

/** Paces requests to one host: a 429 halves how many may be in flight, and successes widen that again. */
export class HostGate {
  private readonly queue = new PQueue({ concurrency: WIDEST });
  private closedUntilMs = 0;
  private narrowings = 0;
  private successes = 0;

  constructor(private readonly host: string) {}

  pass<Reply extends { status: number; retryAfterMs?: number }>(send: () => Promise<Reply>): Promise<Reply> {
    return this.queue.add(async () => {
      await this.waitUntilOpen();
      const narrowingsAtSend = this.narrowings;
      const reply = await send();
      if (reply.status !== 429) this.widen();
      // Requests that were in flight together count as one warning.
      else if (narrowingsAtSend === this.narrowings) this.narrow();
      if (reply.status === 429) this.closedUntilMs = Date.now() + (reply.retryAfterMs ?? 0);
      return reply;
    });
  }

  private async waitUntilOpen(): Promise<void> {
    const retryAfterMs = this.closedUntilMs - Date.now();
    if (retryAfterMs > LONGEST_PAUSE_MS) {
      const message = `${this.host} is rate limiting us for another ${Math.ceil(retryAfterMs / 1000)} s`;
      throw new ServiceError('rate_limited', message, { host: this.host, retryAfterMs });
    }
    if (retryAfterMs > 0) await sleep(retryAfterMs);
  }

  private narrow(): void {
    this.narrowings += 1;
    this.successes = 0;
    this.queue.concurrency = Math.ceil(Math.min(this.queue.concurrency, this.queue.pending) / 2);
  }

  private widen(): void {
    this.successes += 1;
    if (this.successes < this.queue.concurrency * 2) return;
    this.successes = 0;
    this.queue.concurrency = Math.min(WIDEST, this.queue.concurrency + 1);
  }
}
