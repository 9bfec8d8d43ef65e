import { z } from 'zod';
import { isRecord } from '../json';
import { GIB, sum } from '../numbers';
import { fleetSchema, MAX_WORKERS } from './fleet';
import { numeric, wordSchema } from './spec';

const bytes = numeric(z.number('expected a number of bytes').nonnegative()).nullish();
const text = wordSchema.nullish();
const memory = z.object({ total: bytes, allocated: bytes, is_unified_memory: z.boolean().nullish() }).nullish();

const deviceSchema = z.object({
  index: numeric(z.int()).nullish(),
  name: text,
  vendor: text,
  type: text,
  runtime_version: text,
  compute_capability: text,
  memory,
});

const itemSchema = z.object({
  id: text,
  name: text,
  hostname: text,
  cluster_id: text,
  state: text,
  unreachable: z.boolean().nullish(),
  maintenance: z.object({ enabled: z.boolean().nullish() }).nullish(),
  labels: z.record(z.string(), wordSchema).nullish(),
  system_reserved: z.object({ ram: bytes, vram: bytes, memory: bytes, gpu_memory: bytes }).nullish(),
  status: z.object({ memory, gpu_devices: z.array(deviceSchema).nullish() }).nullish(),
});

const toGiB = (...parts: (number | null | undefined)[]): number => sum(parts.map((part) => part ?? 0)) / GIB;

/** Equal cards in a row become one entry with a count, which keeps a large fleet within a workflow's input. */
function inRuns<Entry extends { index: number }>(cards: Entry[]): (Entry & { count: number })[] {
  const runs: (Entry & { count: number })[] = [];
  for (const card of cards) {
    const run = runs.at(-1);
    const continued = run && { ...card, index: card.index - run.count, count: run.count };
    if (run && JSON.stringify(run) === JSON.stringify(continued)) run.count += 1;
    else runs.push({ ...card, count: 1 });
  }
  return runs;
}

/** Keeps what is booked and reserved. Live readings (memory in use, temperature, load) are dropped. */
function toWorker(item: z.output<typeof itemSchema>, position: number): unknown {
  const { status, system_reserved: reserved } = item;
  const devices = status?.gpu_devices ?? [];
  return {
    name: item.name ?? item.hostname ?? `worker-${item.id ?? position}`,
    cluster: item.cluster_id ?? undefined,
    state: item.maintenance?.enabled ? 'maintenance' : item.unreachable ? 'unreachable' : (item.state ?? undefined),
    labels: item.labels ?? undefined,
    ramGiB: toGiB(status?.memory?.total) || undefined,
    allocatedRamGiB: toGiB(status?.memory?.allocated, reserved?.ram ?? reserved?.memory),
    unifiedMemory: [status, ...devices].some((part) => part?.memory?.is_unified_memory),
    gpus: inRuns(
      devices.map((device, at) => ({
        name: device.name || undefined,
        index: device.index ?? at,
        memoryGiB: toGiB(device.memory?.total),
        allocatedGiB: toGiB(device.memory?.allocated, reserved?.vram ?? reserved?.gpu_memory),
        vendor: device.vendor || undefined,
        runtime: device.type || undefined,
        runtimeVersion: device.runtime_version || undefined,
        computeCapability: Number(device.compute_capability) || undefined,
      })),
    ),
  };
}

const replySchema = z.object({
  items: z.array(itemSchema).max(MAX_WORKERS, `a fleet may have at most ${MAX_WORKERS} workers`),
});

/** A fleet in our own form, or a saved reply of GPUStack's `GET /v2/workers`. A bare list may be of either kind. */
export const fleetFileSchema = z.preprocess((file, context) => {
  const isListOfItems = Array.isArray(file) && file.some((entry) => isRecord(entry) && 'status' in entry);
  const wrapped = Array.isArray(file) ? { [isListOfItems ? 'items' : 'workers']: file } : file;
  if (!isRecord(wrapped) || !('items' in wrapped)) return wrapped;
  const reply = replySchema.safeParse(wrapped);
  for (const { path, message } of reply.error?.issues ?? []) context.addIssue({ code: 'custom', path, message });
  return reply.success ? { workers: reply.data.items.map(toWorker) } : z.NEVER;
}, fleetSchema);
