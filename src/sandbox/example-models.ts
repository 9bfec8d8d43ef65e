import type { SandboxModel } from './hubs';
import { ggufModel, languageModel } from './models';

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
  languageModel('demo/Qwen3-8B', { config: QWEN3_8B_CONFIG, weightsGiB: 15.26, isSharded: true }),
  languageModel('demo/Qwen3-32B', { config: QWEN3_32B_CONFIG, weightsGiB: 61.02, isSharded: true }),
  ggufModel('demo/Llama-3.1-8B-GGUF', { Q4_K_M: 4.58, Q8_0: 7.95, F16: 14.97 }),
];
