import { gapsIn, type Span } from '../domain/staging/spans';
import type { FileStream } from '../hubs/hub';
import type { PartialFile } from './partial-file';

/** Each write is a trip to another thread, which costs more than copying one chunk does. */
const BATCH_BYTES = 512 * 1024;
const LONGEST_BATCH_MS = 50;
/** What one connection may hold in memory before it stops reading. */
const MAX_QUEUED_BYTES = 2 * BATCH_BYTES;
const MAX_SPARE_BUFFERS = 96;

/** Chunks are copied into these and die young. Kept until their write, they would force full garbage collections. */
const spareBuffers: Buffer[] = [];

/** Writes one connection's chunks in batches, while it goes on reading. */
class BatchWriter {
  private batch?: { position: number; bytes: number; buffer: Buffer; timer: NodeJS.Timeout };
  private written = Promise.resolve();
  queuedBytes = 0;

  constructor(
    private readonly partial: PartialFile,
    private readonly onWritten: (bytes: number) => void,
  ) {}

  add(position: number, piece: Buffer): void {
    if (this.batch && position !== this.batch.position + this.batch.bytes) void this.flush();
    const batch = (this.batch ??= {
      position,
      bytes: 0,
      buffer: spareBuffers.pop() ?? Buffer.allocUnsafeSlow(BATCH_BYTES),
      timer: setTimeout(() => void this.flush(), LONGEST_BATCH_MS),
    });
    const copied = piece.copy(batch.buffer, batch.bytes);
    batch.bytes += copied;
    this.queuedBytes += copied;
    if (batch.bytes === BATCH_BYTES) void this.flush();
    if (copied < piece.length) this.add(position + copied, piece.subarray(copied));
  }

  /** Settles when all that was added is written. A failure comes back from every later call. */
  flush(): Promise<void> {
    if (!this.batch) return this.written;
    const { position, bytes, buffer, timer } = this.batch;
    this.batch = undefined;
    clearTimeout(timer);
    this.written = this.written.then(async () => {
      await this.partial.write(position, buffer.subarray(0, bytes));
      if (spareBuffers.length < MAX_SPARE_BUFFERS) spareBuffers.push(buffer);
      this.queuedBytes -= bytes;
      this.onWritten(bytes);
    });
    this.written.catch(() => undefined);
    return this.written;
  }
}

/**
 * Writes the part of a reply that lies in `span` and is not in the file yet, and gives the position that the reply
 * reached. Whatever arrived before a failure is kept.
 */
export async function receive(
  { firstByte, body }: FileStream,
  span: Span,
  partial: PartialFile,
  { onBytes, onWritten }: Record<'onBytes' | 'onWritten', (bytes: number) => void>,
): Promise<number> {
  const writer = new BatchWriter(partial, onWritten);
  const wanted = gapsIn(span, partial.spans);
  let position = firstByte;
  try {
    for await (const chunk of body) {
      for (const [start, end] of wanted) {
        const piece = chunk.subarray(Math.max(0, start - position), Math.max(0, end - position));
        if (piece.length > 0) writer.add(Math.max(start, position), piece);
      }
      position += chunk.length;
      onBytes(chunk.length);
      if (writer.queuedBytes > MAX_QUEUED_BYTES) await writer.flush();
      // A reply that ends with the span is read to its end, which keeps the connection.
      if (position > span[1]) break;
    }
    return position;
  } finally {
    await writer.flush();
  }
}
