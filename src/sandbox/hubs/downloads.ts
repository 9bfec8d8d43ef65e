import { setTimeout as sleep } from 'node:timers/promises';
import type { HubName } from '../../domain/model-reference';
import { MIB, sum } from '../../domain/numbers';
import type { SandboxReply, SandboxRequest } from '../server';
import type { FileContent } from './content';
import type { SandboxHubSettings } from './settings';

export interface Download {
  hub: HubName;
  repository: string;
  file: FileContent;
}

const PIECES_PER_SECOND = 50;
/** A timer that fires late is made up for, but a reader that stalls earns no long burst. */
const LONGEST_CATCH_UP_MS = 200;

/** Sends files, whole or by range, at the set pace, and counts their bytes. */
export class Downloads {
  private readonly servedBytes = new Map<string, Map<string, number>>();

  constructor(private readonly settings: SandboxHubSettings) {}

  bytesServed(repository: string, path?: string): number {
    const byPath = this.servedBytes.get(repository) ?? new Map<string, number>();
    return path === undefined ? sum([...byPath.values()]) : (byPath.get(path) ?? 0);
  }

  reply(request: SandboxRequest, download: Download, extraHeaders: Record<string, string> = {}): SandboxReply {
    const { sizeBytes } = download.file;
    const [isRanged, first, last] = /^bytes=(\d+)-(\d*)$/.exec(request.headers.range ?? '') ?? [];
    const firstByte = Number(first ?? 0);
    const endByte = last ? Math.min(Number(last) + 1, sizeBytes) : sizeBytes;
    if (isRanged && firstByte >= endByte) return { status: 416, headers: { 'content-range': `bytes */${sizeBytes}` } };
    const hidesSlice = download.hub === 'modelscope' && this.settings.slicesWith200;
    return {
      status: isRanged && !hidesSlice ? 206 : 200,
      headers: {
        ...extraHeaders,
        'content-type': 'application/octet-stream',
        'accept-ranges': 'bytes',
        'content-length': String(endByte - firstByte),
        ...(isRanged && { 'content-range': `bytes ${firstByte}-${endByte - 1}/${sizeBytes}` }),
      },
      body: request.method === 'HEAD' ? '' : this.paced(download, firstByte, endByte),
    };
  }

  private async *paced({ repository, file }: Download, firstByte: number, endByte: number): AsyncGenerator<Buffer> {
    const byPath = this.servedBytes.get(repository) ?? new Map<string, number>();
    this.servedBytes.set(repository, byPath);
    const pieceBytes = Math.min(MIB, Math.ceil((this.settings.bytesPerSecond ?? Infinity) / PIECES_PER_SECOND));
    let dueMs = performance.now();
    for (const piece of file.pieces(firstByte, endByte, pieceBytes)) {
      const { bytesPerSecond } = this.settings;
      if (bytesPerSecond) {
        dueMs = Math.max(dueMs, performance.now() - LONGEST_CATCH_UP_MS) + (piece.length / bytesPerSecond) * 1000;
        if (dueMs > performance.now()) await sleep(dueMs - performance.now());
      }
      byPath.set(file.path, (byPath.get(file.path) ?? 0) + piece.length);
      yield piece;
    }
  }
}
