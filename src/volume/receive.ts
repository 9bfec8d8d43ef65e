import { gapsIn, type Span } from '../domain/staging/spans';
import type { FileStream } from '../hubs/hub';
import type { PartialFile } from './partial-file';

/** What one connection may hold in memory before it stops reading. */
const MAX_QUEUED_BYTES = 512 * 1024;

/** Writes one connection's chunks behind its back. Those that arrive during a write go together into the next. */
class WriteBehind {
  private runs: { position: number; endByte: number; buffers: Buffer[] }[] = [];
  private writing?: Promise<void>;
  queuedBytes = 0;

  constructor(private readonly partial: PartialFile) {}

  add(position: number, buffer: Buffer): void {
    let run = this.runs.at(-1);
    if (run?.endByte !== position) this.runs.push((run = { position, endByte: position, buffers: [] }));
    run.buffers.push(buffer);
    run.endByte += buffer.length;
    this.queuedBytes += buffer.length;
    if (!this.writing) (this.writing = this.writeRuns()).catch(() => undefined);
  }

  async flush(): Promise<void> {
    await this.writing;
  }

  private async writeRuns(): Promise<void> {
    for (let run = this.runs.shift(); run; run = this.runs.shift()) {
      await this.partial.write(run.position, run.buffers);
      this.queuedBytes -= run.endByte - run.position;
    }
    this.writing = undefined;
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
  onChunk: (bytes: number, waitedMs: number) => void,
): Promise<number> {
  const writer = new WriteBehind(partial);
  const wanted = gapsIn(span, partial.spans);
  let position = firstByte;
  try {
    for await (const chunk of body) {
      for (const [start, end] of wanted) {
        const piece = chunk.subarray(Math.max(0, start - position), Math.max(0, end - position));
        if (piece.length > 0) writer.add(Math.max(start, position), piece);
      }
      position += chunk.length;
      const pausedAtMs = performance.now();
      if (writer.queuedBytes > MAX_QUEUED_BYTES) await writer.flush();
      onChunk(chunk.length, performance.now() - pausedAtMs);
      // A reply that ends with the span is read to its end, which keeps the connection.
      if (position > span[1]) break;
    }
    return position;
  } finally {
    await writer.flush();
  }
}
