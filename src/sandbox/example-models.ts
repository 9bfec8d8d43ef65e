import { GIB } from '../domain/numbers';
import { checkpointFiles } from './busy-queue';
import type { SandboxModel } from './hubs';
import { ggufHeader, ggufMetadata } from './model-headers';

/** A checkpoint with this config, as one file of weights or as shards with their index. */
export function checkpointModel(
  repository: string,
  config: object,
  weightsGiB: number,
  isSharded = false,
): SandboxModel {
  const weights = isSharded
    ? checkpointFiles(weightsGiB).filter(({ path }) => path !== 'config.json')
    : [{ path: 'model.safetensors', sizeBytes: Math.round(weightsGiB * GIB) }];
  return { repository, files: [{ path: 'config.json', content: JSON.stringify(config) }, ...weights] };
}

export const LLAMA_8B_GGUF_KEYS = {
  block_count: 32,
  context_length: 131_072,
  embedding_length: 4096,
  'attention.head_count': 32,
  'attention.head_count_kv': 8,
};

/** A repository with one GGUF file for each quantisation, given with its size in GiB. */
export function ggufModel(
  repository: string,
  sizesGiB: Record<string, number>,
  header = ggufHeader(ggufMetadata('llama', LLAMA_8B_GGUF_KEYS)),
): SandboxModel {
  const stem = repository.replace(/^.*\/|-GGUF$/g, '');
  const files = Object.entries(sizesGiB).map(([name, sizeGiB]) => ({
    path: `${stem}-${name}.gguf`,
    sizeBytes: Math.round(sizeGiB * GIB),
    header,
  }));
  return { repository, files };
}

export const QWEN3_8B_CONFIG = {
  architectures: ['Qwen3ForCausalLM'],
  model_type: 'qwen3',
  num_hidden_layers: 36,
  hidden_size: 4096,
  num_attention_heads: 32,
  num_key_value_heads: 8,
  head_dim: 128,
  vocab_size: 151_936,
  max_position_embeddings: 40_960,
  torch_dtype: 'bfloat16',
};

const QWEN3_32B_CONFIG = { ...QWEN3_8B_CONFIG, num_hidden_layers: 64, hidden_size: 5120, num_attention_heads: 64 };

/** The shapes and sizes of well-known models, under an owner that shows they are simulated. */
export const exampleModels = (): SandboxModel[] => [
  checkpointModel('demo/Qwen3-8B', QWEN3_8B_CONFIG, 15.26, true),
  checkpointModel('demo/Qwen3-32B', QWEN3_32B_CONFIG, 61.02, true),
  ggufModel('demo/Llama-3.1-8B-GGUF', { Q4_K_M: 4.58, Q8_0: 7.95, F16: 14.97 }),
];
