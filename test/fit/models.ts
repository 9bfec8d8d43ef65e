import { evaluate } from '../../src/domain/fit/evaluation';
import { workersOf } from '../../src/domain/fit/fleet';
import { findGpu, knownGpus } from '../../src/domain/fit/gpu-table';
import { fleetFileSchema } from '../../src/domain/fit/gpustack-workers';
import { deploymentOf } from '../../src/domain/fit/job';
import { readFacts } from '../../src/domain/fit/read-facts';
import { GIB } from '../../src/domain/numbers';
import { ggufHeader, ggufMetadata } from '../../src/sandbox/model-headers';
import logs from './cases/startup-logs.json';

export const caseOf = (id) => logs.cases.find((entry) => entry.id === id);

/** Files by path: a number is a size with no bytes to read, `{size, head}` has its first bytes, the rest is content. */
export function factsOfFiles(files, choice = {}) {
  const bytesOf = (file) => {
    if (typeof file === 'number' || file === null) throw new Error('not served');
    return file.head ?? Buffer.from(typeof file === 'string' || Buffer.isBuffer(file) ? file : JSON.stringify(file));
  };
  const sizeOf = (file) =>
    file === null ? undefined : typeof file === 'number' ? file : (file.size ?? bytesOf(file).length);
  return readFacts(
    {
      listing: Object.entries(files).map(([path, file]) => ({ path, sizeBytes: sizeOf(file) })),
      readWhole: async (path) => bytesOf(files[path]),
      readRange: async (path, firstByte, length) => bytesOf(files[path]).subarray(firstByte, firstByte + length),
      mustWait: () => false,
    },
    choice,
  );
}

export const checkpoint = (config, weightsGiB) =>
  factsOfFiles({ 'config.json': config, 'model.safetensors': Math.round(weightsGiB * GIB) });

export const factsOfCase = (id, changes = {}) =>
  checkpoint({ ...caseOf(id).config, ...changes }, (caseOf(id).weightBytes ?? 20 * GIB) / GIB);

export const ggufFile = (architecture, keys, sizeGiB) => ({
  size: Math.round(sizeGiB * GIB),
  head: ggufHeader(ggufMetadata(architecture, keys)),
});

export const gguf = (architecture, keys, sizeGiB) =>
  factsOfFiles({ 'model-Q4_K_M.gguf': ggufFile(architecture, keys, sizeGiB) });

export const LLAMA_8B = 'llama-3.1-8b-instruct-tp2-h100';
export const QWEN_8B = 'qwen3-8b-tp1-h100';
export const QWEN_72B = 'qwen2.5-72b-instruct-tp2-h100';
export const GEMMA_27B = 'gemma-3-27b-it-tp1-h100';
export const HYBRID_27B = 'qwen3.8-27b-fp8-tp2-rtx3090';

const GPUS = knownGpus({ builtinGpus: true, gpus: {} });

/** The six checks for a spec of the repository `acme/model`, on a named GPU or on a fleet in either form. */
export function evaluateOn(target, facts, spec = {}, options = {}, catalog = []) {
  const deployment = deploymentOf({ huggingface_repo_id: 'acme/model', ...spec }, catalog, options);
  const targets =
    typeof target === 'string'
      ? { gpus: [findGpu(GPUS, target)] }
      : { gpus: [], fleet: workersOf(fleetFileSchema.parse(target), GPUS) };
  return evaluate(deployment, facts, { ...targets, alternatives: [GPUS] })[0];
}
