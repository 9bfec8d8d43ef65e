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

export const LLAMA_GGUF = {
  block_count: 32,
  context_length: 131072,
  embedding_length: 4096,
  'attention.head_count': 32,
  'attention.head_count_kv': 8,
};
