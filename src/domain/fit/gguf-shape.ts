import { ownValue } from '../collections';
import { type GgufLayer, type GgufShape, MAX_LAYERS, MAX_TOKENS, UncoveredScheme } from './facts';
import { Fields } from './fields';

const MAX_SIZE = 2 ** 20;
const MAX_HEADS = 4096;

/** One layer in so many is full. llama.cpp knows this by architecture, and gives every other one a full cache. */
const SLIDING_PERIODS: Record<string, number> = { gemma2: 2, 'gpt-oss': 2, cohere2: 4, llama4: 4, gemma3: 6 };

const UNCOVERED_KEYS = {
  'attention.shared_kv_layers': 'layers that share a KV cache',
  'attention.key_length_swa': 'a second head size for sliding layers',
  'attention.compress_ratios': 'compressed attention',
  'wkv.head_size': 'RWKV layers',
};

/** The keys of the model's own architecture, without their prefix. */
export function architectureKeysOf(metadata: Record<string, unknown>): Fields {
  const header = new Fields(metadata, 'the GGUF header');
  const name = header.text('general.architecture') ?? header.fail('does not give general.architecture');
  const own = Object.entries(metadata)
    .filter(([key]) => key.startsWith(`${name}.`))
    .map(([key, value]): [string, unknown] => [key.slice(name.length + 1), value]);
  const tokens = header.get('tokenizer.ggml.tokens') as { length?: number } | undefined;
  return new Fields({ name, vocab_size: tokens?.length, ...Object.fromEntries(own) }, 'the GGUF header');
}

/** A count that is either one number or a list with an entry per layer. */
function perLayer(keys: Fields, key: string, layers: number): number[] | undefined {
  const value = keys.get(key);
  if (value === undefined) return undefined;
  const values = Array.isArray(value) ? value : Array<unknown>(layers).fill(value);
  if (values.length < layers) keys.fail(`lists ${values.length} values of ${key} for ${layers} layers`);
  return values.slice(0, layers).map((entry) => keys.checked(key, entry, 0, MAX_HEADS));
}

function stateBytesOf(keys: Fields): number {
  const size = (key: string): number => keys.sizeIfSet([key], MAX_SIZE) ?? 0;
  const [inner, state] = [size('ssm.inner_size'), size('ssm.state_size')];
  const convolved = Math.max(0, size('ssm.conv_kernel') - 1) * (inner + 2 * size('ssm.group_count') * state);
  const shortConvolved = Math.max(0, size('shortconv.l_cache') - 1) * size('embedding_length');
  return 4 * (convolved + state * inner + shortConvolved);
}

function slidingLayersOf(keys: Fields): (layer: number) => boolean {
  if (!keys.get('attention.sliding_window')) return () => false;
  const pattern = keys.get('attention.sliding_window_pattern');
  if (Array.isArray(pattern)) return (layer) => Boolean(pattern[layer]);
  const period =
    keys.sizeIfSet(['attention.sliding_window_pattern'], MAX_LAYERS) ??
    ownValue(SLIDING_PERIODS, keys.text('name') ?? '') ??
    1;
  return (layer) => (layer + 1) % period !== 0;
}

function cachedElements(keys: Fields, heads: number, kvHeads: number): Pick<GgufLayer, 'keys' | 'values'> {
  if (kvHeads === 0) return { keys: 0, values: 0 };
  const rank = keys.sizeIfSet(['attention.kv_lora_rank'], MAX_SIZE);
  // A latent-attention file from before llama.cpp supported it lists every head, and pays for them all.
  if (rank && (kvHeads === 1 || keys.get('attention.key_length_mla'))) {
    return { keys: rank + keys.requiredSize(['rope.dimension_count'], MAX_SIZE), values: 0 };
  }
  const lengthOf = (key: string): number =>
    keys.size([key], MAX_SIZE) ??
    keys.checked('head size', Math.floor(keys.requiredSize(['embedding_length'], MAX_SIZE) / heads), 1, MAX_SIZE);
  return { keys: kvHeads * lengthOf('attention.key_length'), values: kvHeads * lengthOf('attention.value_length') };
}

export function ggufShapeOf(keys: Fields): GgufShape {
  for (const [key, scheme] of Object.entries(UNCOVERED_KEYS)) {
    if (keys.get(key)) throw new UncoveredScheme(`${scheme} (${key})`);
  }
  const count = keys.requiredSize(['block_count'], MAX_LAYERS);
  const headCounts = perLayer(keys, 'attention.head_count', count) ?? keys.fail('does not give attention.head_count');
  const heads = Math.max(...headCounts);
  const interval = keys.sizeIfSet(['full_attention_interval'], MAX_LAYERS) ?? 1;
  const kvHeadCounts = (perLayer(keys, 'attention.head_count_kv', count) ?? headCounts).map((kvHeads, layer) =>
    (layer + 1) % interval === 0 ? kvHeads : 0,
  );
  const stateBytes = stateBytesOf(keys);
  if (stateBytes === 0 && !kvHeadCounts.some(Boolean)) keys.fail('describes no layer that keeps a cache');
  // Where every layer attends and there is a state as well, each layer has both.
  const isParallelHybrid = kvHeadCounts.every(Boolean);
  const isSliding = slidingLayersOf(keys);
  return {
    format: 'gguf',
    layers: kvHeadCounts.map((kvHeads, layer) => ({
      ...cachedElements(keys, heads, kvHeads),
      isSliding: isSliding(layer),
      stateBytes: kvHeads === 0 || isParallelHybrid ? stateBytes : 0,
    })),
    windowTokens: keys.sizeIfSet(['attention.sliding_window'], MAX_TOKENS) ?? 0,
    heads,
    vocabulary: keys.sizeIfSet(['vocab_size'], 2 ** 23) ?? 0,
  };
}
