// Runs in a worker thread. It hashes what is in the file, not what came over the network, so a bad write is caught too.
import { createHash, type Hash } from 'node:crypto';
import { closeSync, openSync, readSync } from 'node:fs';
import { parentPort } from 'node:worker_threads';

/** Hash the file from where the last order for this id ended, up to `endByte`. */
export type HashOrder =
  | { id: number; path: string; algorithm: string; prefix: string; endByte: number; isLast: boolean }
  | { id: number; drop: true };

export interface HashAnswer {
  id: number;
  position: number;
  /** Only after the last order. */
  hex?: string;
  error?: { message: string; code?: string };
}

const jobs = new Map<number, { fd: number; hash: Hash; position: number }>();
/** Small enough to stay in the processor's cache between the read and the hash. */
const buffer = Buffer.allocUnsafeSlow(256 * 1024);

function drop(id: number): void {
  const job = jobs.get(id);
  if (job) closeSync(job.fd);
  jobs.delete(id);
}

function advance({ id, path, algorithm, prefix, endByte, isLast }: Exclude<HashOrder, { drop: true }>): HashAnswer {
  const job = jobs.get(id) ?? { fd: openSync(path, 'r'), hash: createHash(algorithm).update(prefix), position: 0 };
  jobs.set(id, job);
  while (job.position < endByte) {
    const count = readSync(job.fd, buffer, 0, Math.min(buffer.length, endByte - job.position), job.position);
    if (count === 0) throw new Error(`${path} shrank while it was being hashed`);
    job.hash.update(buffer.subarray(0, count));
    job.position += count;
  }
  if (isLast) drop(id);
  return { id, position: job.position, hex: isLast ? job.hash.digest('hex') : undefined };
}

parentPort?.on('message', (order: HashOrder) => {
  if ('drop' in order) return drop(order.id);
  try {
    parentPort?.postMessage(advance(order));
  } catch (error) {
    const { message, code } = error as NodeJS.ErrnoException;
    parentPort?.postMessage({ id: order.id, position: 0, error: { message, code } } satisfies HashAnswer);
  }
});
