import { DAY_MS } from '../domain/duration';
import type { SandboxFile, SandboxHubs } from './hubs';
import { checkpointFiles, quantisedFiles } from './models';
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
  41: { name: 'stoat-3b', gpu: 'Iluvatar_bi-100', files: checkpointFiles(5.6, 'Mamba2') },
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
