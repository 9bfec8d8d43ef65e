import { setTimeout as sleep } from 'node:timers/promises';
import { formatBytes, MIB } from '../domain/numbers';
import { bytesIn, gapsIn, type Span, withSpan } from '../domain/staging/spans';
import type { FileSource, FileStream } from '../hubs/hub';
import { ServiceError } from '../runtime/service-error';
import type { Connections } from './connections';
import type { PartialFile } from './partial-file';
import { receive } from './receive';

export interface DownloadOptions {
  /** The repository and file, for messages. */
  name: string;
  source: FileSource;
  connections: Connections;
  rangeBytes: number;
  idleTimeoutMs: number;
  signal: AbortSignal;
  onBytes: (count: number) => void;
}

/** One request, and the bytes that are its alone to write. */
interface Lane {
  span: Span;
  startedAtMs: number;
  controller: AbortController;
}

/** Ranges shrink to this near a file's end, so that the connections finish together. */
const TAIL_RANGE_BYTES = 2 * MIB;
const SMALLEST_RANGE_BYTES = 64 * 1024;
/** Rounds of failures with no new byte. After these, or for a longer wait, the retry is Temporal's. */
const MAX_FRUITLESS_ROUNDS = 3;
const LONGEST_PAUSE_MS = 2000;
const PAUSE_STEP_MS = 100;
/** A connection that trickles never falls idle, so it is replaced when it has taken this much longer than the rest. */
const STRAGGLER = { factor: 10, afterMs: 5000, checkEveryMs: 1000 };

/** Fills a partial file, front to back, through bounded ranges on as many connections as it can get. */
export class RangedDownload {
  /** Set when a reply without a stated length was not the file's: only a digest can vouch for the bytes then. */
  sawWrongLength = false;
  private readonly lanes = new Set<Lane>();
  /** Until a reply shows that the host honours ranges there is one request at a time, which may bring the whole file. */
  private rangesWork = false;
  private rangeBytes: number;
  private slowestLaneMs?: number;
  private round = { count: 0, beganAtMs: 0, finishedBytes: 0 };
  private pausedUntilMs = 0;
  private failure?: Error;
  private wake = (): void => undefined;

  constructor(
    private readonly partial: PartialFile,
    private readonly options: DownloadOptions,
  ) {
    this.rangeBytes = options.rangeBytes;
  }

  /** However it ends, no write is pending afterwards. */
  async run(): Promise<void> {
    const { signal } = this.options;
    const abortLanes = (): void => this.lanes.forEach(({ controller }) => controller.abort(signal.reason));
    const watch = setInterval(() => this.replaceStragglers(), STRAGGLER.checkEveryMs);
    signal.addEventListener('abort', abortLanes);
    while (this.lanes.size > 0 || this.nextSpan()) {
      if (this.nextSpan()) await this.startLane().catch((error: Error) => (this.failure ??= error));
      else await new Promise<void>((wake) => (this.wake = wake));
    }
    clearInterval(watch);
    signal.removeEventListener('abort', abortLanes);
    signal.throwIfAborted();
    if (this.failure) throw this.failure;
  }

  private get sizeBytes(): number {
    return this.partial.target.sizeBytes;
  }

  private nextSpan(): Span | undefined {
    if (this.failure || this.options.signal.aborted || (!this.rangesWork && this.lanes.size > 0)) return undefined;
    const taken = [...this.lanes].reduce((spans, { span }) => withSpan(spans, span), this.partial.spans);
    const gaps = gapsIn([0, this.sizeBytes], taken);
    const share = Math.ceil(bytesIn(gaps) / Math.max(4, this.lanes.size));
    const length = Math.min(this.rangeBytes, Math.max(TAIL_RANGE_BYTES, share));
    return gaps[0] && [gaps[0][0], Math.min(gaps[0][1], gaps[0][0] + length)];
  }

  private async startLane(): Promise<void> {
    const { connections, signal } = this.options;
    if (this.pausedUntilMs > performance.now()) await sleep(this.pausedUntilMs - performance.now(), null, { signal });
    const free = await connections.take(signal);
    const span = this.pausedUntilMs > performance.now() ? undefined : this.nextSpan();
    if (!span) return free();
    const lane = { span, startedAtMs: performance.now(), controller: new AbortController() };
    this.lanes.add(lane);
    void this.fetch(lane)
      .catch((error: Error) => this.noteFailure(lane, error))
      .finally(() => {
        // Closes the connection if the reply was not read.
        lane.controller.abort();
        this.lanes.delete(lane);
        free();
        this.wake();
      });
  }

  private async fetch(lane: Lane): Promise<void> {
    const { source, idleTimeoutMs, connections, onBytes } = this.options;
    const [firstByte, endByte] = lane.span;
    const isAlone = !this.rangesWork;
    const { signal } = lane.controller;
    const stream = await source.open({ firstByte, lastByte: endByte - 1 }, { signal, idleTimeoutMs });
    if ((stream.totalBytes ?? this.sizeBytes) !== this.sizeBytes) throw this.wrongLength(stream.totalBytes);

    const isWholeFile = this.isWholeFile(stream);
    this.rangesWork = !isWholeFile;
    if (isWholeFile && !isAlone) return;
    if (isWholeFile) lane.span = [0, this.sizeBytes];
    this.wake();
    const reached = await receive(stream, lane.span, this.partial, (bytes, waitedMs) => {
      onBytes(bytes);
      connections.noteDelivery(waitedMs);
    });
    if (isWholeFile ? reached !== this.sizeBytes : reached <= firstByte) {
      this.sawWrongLength = true;
      throw this.wrongLength(reached);
    }
    if (!isWholeFile) this.slowestLaneMs = Math.max(this.slowestLaneMs ?? 0, performance.now() - lane.startedAtMs);
  }

  private isWholeFile({ firstByte, lengthBytes = this.sizeBytes }: FileStream): boolean {
    return firstByte === 0 && lengthBytes === this.sizeBytes;
  }

  private wrongLength(servedBytes?: number): ServiceError {
    const message = `${this.options.name}: listed with ${this.sizeBytes} bytes, but served with ${servedBytes}`;
    return new ServiceError('malformed', message);
  }

  private replaceStragglers(): void {
    const limitMs = Math.max(STRAGGLER.afterMs, (this.slowestLaneMs ?? Infinity) * STRAGGLER.factor);
    for (const { startedAtMs, controller } of this.rangesWork ? this.lanes : []) {
      if (performance.now() - startedAtMs < limitMs) continue;
      controller.abort(new ServiceError('interrupted', `${this.options.name}: a connection slowed to a trickle`));
    }
  }

  private noteFailure(lane: Lane, error: Error): void {
    if (error instanceof ServiceError && error.details.status === 400) return this.shrinkRanges(lane, error);
    if (!(error instanceof ServiceError && error.isTransient)) return void (this.failure ??= error);

    const { status, retryAfterMs = 0 } = error.details;
    if (status === 429 || status === 503) this.options.connections.notePushback(lane.startedAtMs);
    const { finishedBytes } = this.partial;
    if (lane.startedAtMs >= this.round.beganAtMs) {
      const count = finishedBytes > this.round.finishedBytes ? 0 : this.round.count + 1;
      this.round = { count, beganAtMs: performance.now(), finishedBytes };
    }
    const pauseMs = Math.max(retryAfterMs, this.round.count * PAUSE_STEP_MS);
    this.pausedUntilMs = Math.max(this.pausedUntilMs, performance.now() + pauseMs);
    if (pauseMs > LONGEST_PAUSE_MS) this.failure = error;
    if (this.round.count >= MAX_FRUITLESS_ROUNDS) this.failure ??= error;
  }

  /** Some storage hosts answer 400 to a request that spans too much. */
  private shrinkRanges({ span }: Lane, error: ServiceError): void {
    const refusedBytes = bytesIn([span]);
    if (refusedBytes > SMALLEST_RANGE_BYTES) {
      this.rangeBytes = Math.min(this.rangeBytes, 2 ** (Math.ceil(Math.log2(refusedBytes)) - 1));
      return;
    }
    const size = `${formatBytes(this.sizeBytes)} (${this.sizeBytes} bytes)`;
    this.failure ??= new ServiceError(
      'refused',
      `${error.message}. The file has ${size}, and even small ranges of it are refused`,
    );
  }
}
