import { GIB } from '../domain/numbers';
import type { SandboxFile, SandboxModel } from './hubs';
import { ggufHeader, ggufMetadata } from './model-headers';

interface Traits extends Partial<SandboxModel> {
  weightsGiB?: number;
  /** Shards of up to 5 GiB with their index, in place of one file. */
  isSharded?: boolean;
  architecture?: string;
  /** Replaces keys of its `config.json`. */
  config?: object;
}

const SHARD_GIB = 5;

const LLAMA_8B_CONFIG = {
  torch_dtype: 'bfloat16',
  num_hidden_layers: 32,
  num_attention_heads: 32,
  num_key_value_heads: 8,
  hidden_size: 4096,
  vocab_size: 128_256,
  max_position_embeddings: 131_072,
};

export const LLAMA_8B_GGUF_KEYS = {
  block_count: 32,
  context_length: 131_072,
  embedding_length: 4096,
  'attention.head_count': 32,
  'attention.head_count_kv': 8,
};

const jsonFile = (path: string, value: object): SandboxFile => ({ path, content: JSON.stringify(value) });

function shardFiles(weightsGiB: number): SandboxFile[] {
  const count = Math.ceil(weightsGiB / SHARD_GIB);
  const padded = (value: number): string => String(value).padStart(5, '0');
  const shards = Array.from({ length: count }, (_, at) => ({
    path: `model-${padded(at + 1)}-of-${padded(count)}.safetensors`,
    sizeBytes: Math.round((weightsGiB * GIB) / count),
  }));
  const weightMap = Object.fromEntries(shards.map(({ path }, at) => [`model.layers.${at}.weight`, path]));
  return [jsonFile('model.safetensors.index.json', { weight_map: weightMap }), ...shards];
}

/** A checkpoint for the sandbox's hubs, by default with the shape of an ordinary 8B model. */
export function languageModel(repository: string, traits: Traits = {}): SandboxModel {
  const { weightsGiB = 15, isSharded, architecture = 'Llama', config, files = [], ...model } = traits;
  const names = { architectures: [`${architecture}ForCausalLM`], model_type: architecture.toLowerCase() };
  const weights = isSharded
    ? shardFiles(weightsGiB)
    : [{ path: 'model.safetensors', sizeBytes: Math.round(weightsGiB * GIB) }];
  return {
    repository,
    ...model,
    files: [jsonFile('config.json', { ...names, ...LLAMA_8B_CONFIG, ...config }), ...weights, ...files],
  };
}

/** The files of a sharded checkpoint, as most repositories hold one. */
export const checkpointFiles = (weightsGiB: number, architecture?: string): SandboxFile[] =>
  languageModel('', { weightsGiB, architecture, isSharded: true }).files;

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

/** Many quantisations of one model, of which an engine loads one. */
export function quantisedFiles(name: string, fullGiB: number): SandboxFile[] {
  const shares = Object.entries({ Q2_K: 0.2, Q4_K_M: 0.3, Q5_K_M: 0.36, Q6_K: 0.41, Q8_0: 0.53, F16: 1 });
  return ggufModel(name, Object.fromEntries(shares.map(([kind, share]) => [kind, fullGiB * share]))).files;
}
