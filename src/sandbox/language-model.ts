import { GIB } from '../domain/numbers';
import type { SandboxModel } from './hubs';

interface Traits extends Partial<SandboxModel> {
  weightsGiB?: number;
  architecture?: string;
  /** Replaces keys of its `config.json`. */
  config?: object;
}

/** A checkpoint with the shape of an ordinary 8B model, for the sandbox's hubs. */
export function languageModel(repository: string, traits: Traits = {}): SandboxModel {
  const { weightsGiB = 15, architecture = 'Llama', config, ...model } = traits;
  const content = JSON.stringify({
    architectures: [`${architecture}ForCausalLM`],
    model_type: architecture.toLowerCase(),
    torch_dtype: 'bfloat16',
    num_hidden_layers: 32,
    num_attention_heads: 32,
    num_key_value_heads: 8,
    hidden_size: 4096,
    vocab_size: 128_256,
    max_position_embeddings: 131_072,
    ...config,
  });
  const files = [
    { path: 'config.json', content },
    { path: 'model.safetensors', sizeBytes: Math.round(weightsGiB * GIB) },
  ];
  return { repository, ...model, files: [...files, ...(model.files ?? [])] };
}
