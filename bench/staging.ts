import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { rmSync, writeFileSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import which from 'which';
import { formatBytes, GIB, MIB } from '../src/domain/numbers';
import { type SandboxFile, type SandboxHubs, startSandboxHubs } from '../src/sandbox/hubs';
import { folderWith, inSeconds, type Measurement, median, secondsOf, timeCommand, type TimedRun } from './support';

const LINK = { bytesPerSecond: 25_000_000, latencyMs: 30 };
const CONFIG = { path: 'config.json', content: '{"architectures":["Qwen3ForCausalLM"]}' };
const TARGET_RATIO = 0.8;
const MAX_RSS_MIB = 400;
const SMALL_FILES = 300;

const rateOf = (bytes: number, seconds: number): string => `${Math.round(bytes / seconds / 1e6)} MB/s`;

async function timeStage(hubs: SandboxHubs, repository: string): Promise<TimedRun> {
  const folder = folderWith({ hubs: { huggingface: { endpoint: hubs.huggingface.url } }, staging: { minFreeGiB: 0 } });
  return timeCommand(folder, ['stage', repository]).finally(() => rmSync(folder, { recursive: true }));
}

/** aria2c is given its list of URLs and checksums for free. */
async function timeAria(hubs: SandboxHubs, repository: string): Promise<number> {
  const { url } = hubs.huggingface;
  const tree = (await (await fetch(`${url}/api/models/${repository}/tree/main`)).json()) as {
    path: string;
    lfs?: { oid: string };
  }[];
  const entries = tree.map(({ path, lfs }) =>
    [
      `${url}/${repository}/resolve/main/${path}`,
      ` out=${path}`,
      ...(lfs ? [` checksum=sha-256=${lfs.oid}`] : []),
    ].join('\n'),
  );
  const cwd = folderWith({});
  writeFileSync(join(cwd, 'list'), entries.join('\n'));
  const args = ['-x16', '-s16', '-j8', '--no-conf', '--quiet', '--no-proxy=127.0.0.1', '--input-file=list'];
  return secondsOf(() => promisify(execFile)('aria2c', args, { cwd })).finally(() => rmSync(cwd, { recursive: true }));
}

/** What this machine could do at best: one core's sha256, and the disk's rate for bytes that must survive a power cut. */
async function machineLimits(bytes: number): Promise<{ hashSeconds: number; diskSeconds: number }> {
  const block = Buffer.alloc(MIB, 1);
  const hash = createHash('sha256');
  const hashSeconds = await secondsOf(() => Array.from({ length: bytes / MIB }, () => hash.update(block)));
  const folder = folderWith({});
  const file = await open(join(folder, 'probe'), 'w');
  const diskSeconds = await secondsOf(async () => {
    for (let written = 0; written < bytes; written += MIB) await file.write(block);
    await file.datasync();
  });
  await file.close();
  rmSync(folder, { recursive: true });
  return { hashSeconds, diskSeconds };
}

interface Race {
  name: string;
  repository: string;
  files: SandboxFile[];
  rounds: number;
}

/** The two take turns, so that a change in the machine's load hits both. */
async function race(hubs: SandboxHubs, { name, repository, files, rounds }: Race) {
  hubs.addModel({ repository, files: [CONFIG, ...files], downloadable: true });
  const hasAria = which.sync('aria2c', { nothrow: true }) !== null;
  const ours: TimedRun[] = [];
  const theirs: number[] = [];
  for (let round = 0; round < rounds; round += 1) {
    ours.push(await timeStage(hubs, repository));
    if (hasAria) theirs.push(await timeAria(hubs, repository));
  }
  const seconds = median(ours.map((run) => run.seconds));
  const ratio = seconds / median(theirs);
  const measurement: Measurement = hasAria
    ? {
        name,
        measured: `${inSeconds(seconds)}, ${ratio.toFixed(2)}x aria2c's ${inSeconds(median(theirs))}`,
        target: `at most ${TARGET_RATIO}x`,
        met: ratio <= TARGET_RATIO,
      }
    : { name, measured: `${inSeconds(seconds)} (aria2c is not installed, so there is no comparison)` };
  return { measurement, seconds, peakRssMiB: Math.max(...ours.map((run) => run.peakRssMiB)) };
}

async function smallFiles(hubs: SandboxHubs, scale: number, rounds: number) {
  const count = SMALL_FILES * scale;
  const base = [CONFIG, { path: 'model.safetensors', sizeBytes: MIB }];
  const extras = Array.from({ length: count }, (_, at) => ({ path: `tokenizer/part-${at}.json`, sizeBytes: 4096 }));
  hubs.addModel({ repository: 'bench/few', files: base });
  hubs.addModel({ repository: 'bench/many', files: [...base, ...extras] });
  const few: number[] = [];
  const many: number[] = [];
  for (let round = 0; round < rounds; round += 1) {
    few.push((await timeStage(hubs, 'bench/few')).seconds);
    many.push((await timeStage(hubs, 'bench/many')).seconds);
  }
  const added = median(many) - median(few);
  const measurement: Measurement = {
    name: `stage: ${count} more small files`,
    measured: `${inSeconds(added)} on top of ${inSeconds(median(few))} for a 1 MiB model`,
    target: `at most ${2 * scale} s`,
    met: added <= 2 * scale,
  };
  return { measurement, startupSeconds: median(few) };
}

export default async function (scale = 1): Promise<Measurement[]> {
  const hubs = await startSandboxHubs(LINK);
  const bytes = 2 * GIB * scale;
  const rounds = scale === 1 ? 3 : 1;
  try {
    const small = await smallFiles(hubs, scale, rounds);
    const whole = [{ path: 'model.safetensors', sizeBytes: bytes }];
    const shards = [1, 2, 3, 4].map((part) => ({ path: `model-${part}.safetensors`, sizeBytes: bytes / 4 }));
    const one = await race(hubs, {
      name: `stage: one file of ${formatBytes(bytes)}`,
      repository: 'bench/one',
      files: whole,
      rounds,
    });
    const four = await race(hubs, {
      name: `stage: four shards of ${formatBytes(bytes / 4)}`,
      repository: 'bench/four',
      files: shards,
      rounds,
    });
    const { hashSeconds, diskSeconds } = await machineLimits(2 * GIB);
    const transferSeconds = one.seconds - small.startupSeconds;
    const share = Math.round((100 * hashSeconds * scale) / transferSeconds);
    const peakRssMiB = Math.max(one.peakRssMiB, four.peakRssMiB);
    return [
      one.measurement,
      four.measurement,
      {
        name: 'stage: one file, without start-up',
        measured:
          `${rateOf(bytes, transferSeconds)}, ${share}% of one core's sha256 (${rateOf(2 * GIB, hashSeconds)}); ` +
          `the disk writes and syncs ${rateOf(2 * GIB, diskSeconds)}`,
      },
      {
        name: 'stage: peak RSS',
        measured: `${Math.round(peakRssMiB)} MiB`,
        target: `under ${MAX_RSS_MIB} MiB`,
        met: peakRssMiB < MAX_RSS_MIB,
      },
      small.measurement,
    ];
  } finally {
    await hubs.stop();
  }
}
