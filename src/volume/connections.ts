import { MIB } from '../domain/numbers';
import type { StagingSettings } from '../domain/staging/settings';

/** Leave to make one request. */
export interface Permit {
  /** These bytes are in a partial file and its journal, so a kill can no longer lose them. */
  settle: (bytes: number) => void;
  /** `served` lets one more connection in, and `turned away` halves their number. */
  end(outcome?: 'served' | 'turned away'): void;
}

const SHORTEST_RANGE_BYTES = MIB;
const PUSHBACK_LASTS_MS = 30_000;

/**
 * The download connections of one volume. Hosts limit each connection's speed, so their number grows while that goes
 * well. Bytes that were asked for can pile up in socket buffers, where a kill loses them, so they have a limit too.
 */
export class Connections {
  private readonly waiting = new Set<{ bytes: number; admit: () => void }>();
  private readonly maxInFlightBytes: number;
  private width: number;
  private openCount = 0;
  private inFlightBytes = 0;
  private narrowedAtMs = -Infinity;

  constructor(private readonly settings: StagingSettings) {
    this.width = settings.connections;
    this.maxInFlightBytes = Math.floor(settings.inFlightMiB * MIB);
  }

  /** As long as lets every connection be busy, given that the average range is partly settled. */
  get rangeBytes(): number {
    const share = Math.max(SHORTEST_RANGE_BYTES, (1.25 * this.maxInFlightBytes) / this.width);
    return Math.floor(Math.min(share, this.settings.rangeMiB * MIB, this.maxInFlightBytes));
  }

  /** Waits, in turn, until a request for this many bytes may be made. */
  take(bytes: number, signal: AbortSignal): Promise<Permit> {
    return new Promise((taken, aborted) => {
      signal.throwIfAborted();
      const leave = (): void => {
        this.waiting.delete(waiter);
        aborted(signal.reason as Error);
        queueMicrotask(() => this.admitWaiting());
      };
      const admit = (): void => {
        signal.removeEventListener('abort', leave);
        taken(this.permitFor(bytes));
      };
      const waiter = { bytes, admit };
      signal.addEventListener('abort', leave, { once: true });
      this.waiting.add(waiter);
      this.admitWaiting();
    });
  }

  private admitWaiting(): void {
    for (const waiter of this.waiting) {
      if (this.openCount >= Math.floor(this.width) || this.inFlightBytes + waiter.bytes > this.maxInFlightBytes) return;
      this.waiting.delete(waiter);
      waiter.admit();
    }
  }

  private permitFor(bytes: number): Permit {
    const takenAtMs = performance.now();
    let unsettledBytes = bytes;
    this.openCount += 1;
    this.inFlightBytes += bytes;
    const settle = (count: number): void => {
      this.inFlightBytes -= Math.min(count, unsettledBytes);
      unsettledBytes -= Math.min(count, unsettledBytes);
      this.admitWaiting();
    };
    const end: Permit['end'] = (outcome) => {
      if (outcome === 'served') this.widen();
      // Requests that were under way together count as one warning.
      if (outcome === 'turned away' && takenAtMs > this.narrowedAtMs) this.narrow();
      this.openCount -= 1;
      settle(unsettledBytes);
    };
    return { settle, end };
  }

  private widen(): void {
    const isWary = performance.now() - this.narrowedAtMs < PUSHBACK_LASTS_MS;
    this.width = Math.min(this.settings.maxConnections, this.width + (isWary ? 1 / this.width : 2));
  }

  private narrow(): void {
    this.narrowedAtMs = performance.now();
    this.width = Math.max(1, Math.min(this.width, this.openCount) / 2);
  }
}
