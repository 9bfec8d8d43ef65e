import { DAY_MS } from '../domain/duration';
import { GIB } from '../domain/numbers';
import type { SandboxFile, SandboxHubs } from './hubs';
import type { SandboxPlatform, SandboxTask } from './platform';

interface QueuedModel {
  name: string;
  gpu: string;
  /** Absent: the model has been deleted from the hub. */
  files?: SandboxFile[];
  ageDays?: number;
  isRunning?: boolean;
}

const GPUS = ['MetaX_c-500', 'Ascend_910-b4', 'Kunlunxin_p-800', 'hygon_k100-ai', 'Iluvatar_bi-150', 'Biren_166m'];
const FAMILIES = ['heron', 'marten', 'juniper', 'basalt', 'kestrel', 'tamarind', 'lantern'];
const SHARD_GIB = 5;

const jsonFile = (path: string, value: object): SandboxFile => ({ path, content: JSON.stringify(value) });

/** A checkpoint as most repositories hold one: a config, shards of up to 5 GiB, and their index. */
export function checkpointFiles(weightsGiB: number, architecture = 'LlamaForCausalLM'): SandboxFile[] {
  const count = Math.ceil(weightsGiB / SHARD_GIB);
  const padded = (value: number): string => String(value).padStart(5, '0');
  const shards = Array.from({ length: count }, (_, at) => ({
    path: `model-${padded(at + 1)}-of-${padded(count)}.safetensors`,
    sizeBytes: Math.round((weightsGiB * GIB) / count),
  }));
  const weightMap = Object.fromEntries(shards.map(({ path }, at) => [`model.layers.${at}.weight`, path]));
  return [
    jsonFile('config.json', { architectures: [architecture], torch_dtype: 'bfloat16' }),
    jsonFile('model.safetensors.index.json', { weight_map: weightMap }),
    ...shards,
  ];
}

/** Many quantisations of one model, of which an engine loads one. */
export const quantisedFiles = (name: string, fullGiB: number): SandboxFile[] =>
  Object.entries({ Q2_K: 0.2, Q4_K_M: 0.3, Q5_K_M: 0.36, Q6_K: 0.41, Q8_0: 0.53, F16: 1 }).map(([kind, share]) => ({
    path: `${name}-${kind}.gguf`,
    sizeBytes: Math.round(fullGiB * share * GIB),
  }));

function ordinaryModel(place: number): QueuedModel {
  const billions = [1, 3, 7, 8, 12][place % 5] ?? 1;
  return {
    name: `${FAMILIES[place % FAMILIES.length]}-${billions}b-v${place}`,
    gpu: GPUS[place % GPUS.length] ?? '',
    files: checkpointFiles(billions * 1.9),
    ageDays: place % 3 === 0 ? 40 + place : 2,
    isRunning: place <= 4,
  };
}

/** By place in the queue. */
const SPECIAL_MODELS: Record<number, QueuedModel> = {
  3: { name: 'basalt-70b-chat', gpu: 'MetaX_c-500', files: checkpointFiles(131.4), isRunning: true },
  17: { name: 'kestrel-32b', gpu: 'Cambricon_mlu-370-x4', files: checkpointFiles(61) },
  25: { name: 'marten-14b-GGUF', gpu: 'Iluvatar_mrv-100', files: quantisedFiles('marten-14b', 27.5) },
  41: { name: 'stoat-3b', gpu: 'Iluvatar_bi-100', files: checkpointFiles(5.6, 'Mamba2ForCausalLM') },
  52: { name: 'withdrawn-7b', gpu: 'MetaX_c-500' },
  58: { name: 'juniper-235b-moe', gpu: 'Kunlunxin_p-800', files: checkpointFiles(437.9) },
  66: { name: 'heron-27b', gpu: 'Sunrise_pt-200-x1', files: checkpointFiles(51.1) },
};

/** Fills an account's 100 slots with invented models: mostly sound tasks, and a few of each kind that cleanup judges. */
export function addBusyQueue(platform: SandboxPlatform, hubs: SandboxHubs, token: string): SandboxTask[] {
  const account = platform.accounts.find((candidate) => candidate.token === token) ?? platform.addAccount(token);
  for (let place = 1; place <= 100; place += 1) {
    const { name, gpu, files, ageDays = 3, isRunning } = SPECIAL_MODELS[place] ?? ordinaryModel(place);
    const modelId = `sandbox/${name}`;
    if (files) hubs.addModel({ repository: modelId, files, lastModifiedMs: Date.now() - ageDays * DAY_MS });
    const status = isRunning ? 'running' : 'waiting';
    const updateTime = new Date().toISOString();
    account.tasks.push({ taskId: platform.nextTaskId(), modelId, gpuType: gpu, status, verifyResult: 1, updateTime });
  }
  return account.tasks;
}
