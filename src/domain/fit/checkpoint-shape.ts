import { ownValue } from '../collections';
import { type ModelConfig, quantisationOf, visionOf } from './config';
import { type CheckpointShape, MAX_LAYERS, MAX_TOKENS, UncoveredScheme } from './facts';
import type { Fields } from './fields';

const MAX_HEADS = 4096;
const MAX_HEAD_SIZE = 16_384;
const MAX_WIDTH = 2 ** 20;
const MAX_VOCABULARY = 2 ** 23;
const WIDTH_KEYS = ['hidden_size', 'n_embd', 'd_model', 'n_embed'];
const KV_HEAD_KEYS = [
  'n_head_kv',
  'num_kv_heads',
  'num_key_value_heads',
  'multi_query_group_num',
  'num_attention_groups',
];
const EXPERT_KEYS = ['num_experts', 'num_local_experts', 'n_routed_experts', 'moe_num_experts'];
const STATE_SIZE_KEYS = ['ssm_state_size', 'mamba_d_state', 'state_size'];

/** Keys that announce a cache which these formulas would get wrong. */
const UNCOVERED_KEYS = {
  global_head_dim: 'a second head size for global layers',
  num_kv_shared_layers: 'layers that share a KV cache',
  compress_ratios: 'compressed attention',
  block_configs: 'a different shape for each layer',
  attention_chunk_size: 'chunked attention',
  cross_attention_layers: 'cross-attention',
  is_encoder_decoder: 'an encoder and a decoder',
  linear_attn_config: 'this kind of linear attention',
  full_attn_idxs: 'convolution layers',
  hybrid_layer_pattern: 'this mix of layers',
  block_types: 'this mix of layers',
};

type LayerKind = 'full' | 'sliding' | 'recurrent' | 'uncached';

const LAYER_TYPES: Record<string, LayerKind> = {
  full_attention: 'full',
  attention: 'full',
  sliding_attention: 'sliding',
  linear_attention: 'recurrent',
  mamba: 'recurrent',
};
const PATTERN_LETTERS: Record<string, LayerKind> = { '*': 'full', M: 'recurrent' };

function uncovered(scheme: string): never {
  throw new UncoveredScheme(scheme);
}

const windowOf = (text: Fields): number | undefined =>
  text.get('use_sliding_window') === false ? undefined : text.sizeIfSet(['sliding_window'], MAX_TOKENS);

function layerKindsOf(text: Fields, layers: number): LayerKind[] {
  const listed = text.get('layer_types');
  if (Array.isArray(listed)) {
    if (listed.length < layers) text.fail(`lists ${listed.length} layer_types for ${layers} layers`);
    const names = listed.slice(0, layers).map((name) => JSON.stringify(name).replaceAll('"', '').slice(0, 40));
    return names.map((name) => ownValue(LAYER_TYPES, name) ?? uncovered(`layers of the type ${name}`));
  }
  const everyNthFull = (period: number, other: LayerKind): LayerKind[] =>
    Array.from({ length: layers }, (_, at) => ((at + 1) % period === 0 ? 'full' : other));
  const slidingPeriod = text.sizeIfSet(['sliding_window_pattern'], MAX_LAYERS);
  if (slidingPeriod) return everyNthFull(slidingPeriod, 'sliding');
  const recurrentPeriod = text.sizeIfSet(['full_attention_interval'], MAX_LAYERS);
  if (recurrentPeriod) return everyNthFull(recurrentPeriod, 'recurrent');
  const pattern = text.text('hybrid_override_pattern');
  if (pattern) {
    if (pattern.length < layers) text.fail(`has a hybrid_override_pattern of ${pattern.length} for ${layers} layers`);
    return [...pattern.slice(0, layers)].map((letter) => PATTERN_LETTERS[letter] ?? 'uncached');
  }

  if (/^(falcon_)?mamba2?$/.test(text.text('model_type') ?? '')) return Array<LayerKind>(layers).fill('recurrent');
  const isRecurrent = STATE_SIZE_KEYS.some((key) => text.get(key)) || /rwkv|xlstm/.test(text.text('model_type') ?? '');
  const hasLinearLayers = [text.get('attn_type_list')].flat().includes(0) || text.get('linear_num_value_heads');
  if (isRecurrent || hasLinearLayers) uncovered('recurrent layers in this arrangement');
  const leadingFull = text.get('use_sliding_window') ? (text.sizeIfSet(['max_window_layers'], MAX_LAYERS) ?? 0) : 0;
  return Array.from({ length: layers }, (_, at) => (at < leadingFull ? 'full' : 'sliding'));
}

function stateBytesOf(text: Fields): number {
  const size = (...keys: string[]): number => text.requiredSize(keys, MAX_HEAD_SIZE);
  const stateElementBytes = text.text('mamba_ssm_dtype') === 'float32' ? 4 : 2;
  if (text.get('linear_num_value_heads') !== undefined) {
    const keySize = size('linear_key_head_dim');
    const values = size('linear_num_value_heads') * size('linear_value_head_dim');
    const convolved = (2 * size('linear_num_key_heads') * keySize + values) * (size('linear_conv_kernel_dim') - 1);
    return convolved * 2 + values * keySize * stateElementBytes;
  }
  const stateSize = text.size(STATE_SIZE_KEYS, MAX_HEAD_SIZE) ?? uncovered('this kind of recurrent layer');
  const heads = text.size(['mamba_num_heads', 'mamba_n_heads'], MAX_HEADS);
  const inner = heads
    ? heads * size('mamba_head_dim', 'mamba_d_head')
    : size('expand', 'mamba_expand') * text.requiredSize(WIDTH_KEYS, MAX_WIDTH);
  const groups = text.size(['n_groups', 'mamba_n_groups', 'mamba_num_groups'], MAX_HEADS) ?? 0;
  const convolved = (inner + 2 * groups * stateSize) * (size('conv_kernel', 'mamba_d_conv') - 1);
  return convolved * 2 + inner * stateSize * stateElementBytes;
}

function attentionOf({ root, text }: ModelConfig, heads: number): CheckpointShape['attention'] {
  const rank = text.sizeIfSet(['kv_lora_rank'], MAX_HEAD_SIZE);
  if (rank) {
    const family = `${text.text('model_type')} ${root.text('model_type')}`;
    if (!/deepseek|kimi|glm|longcat/.test(family)) uncovered('latent attention outside the families that vLLM knows');
    const ropeSize = text.requiredSize(['qk_rope_head_dim'], MAX_HEAD_SIZE);
    return { kind: 'latent', rank, ropeSize, indexSize: text.sizeIfSet(['index_head_dim'], MAX_HEAD_SIZE) };
  }
  const kvHeads =
    text.get('multi_query') && !text.get('new_decoder_architecture')
      ? 1
      : (text.section('attn_config')?.size(['kv_n_heads'], heads) ?? text.size(KV_HEAD_KEYS, heads) ?? heads);
  const headSize =
    text.sizeIfSet(['head_dim', 'hidden_size_per_head', 'attention_head_dim'], MAX_HEAD_SIZE) ??
    text.checked('head size', Math.floor(text.requiredSize(WIDTH_KEYS, MAX_WIDTH) / heads), 1, MAX_HEAD_SIZE);
  return { kind: 'heads', kvHeads, headSize };
}

function declaresFp8Cache(config: ModelConfig): boolean {
  const quantisation = quantisationOf(config);
  const algorithm = quantisation?.text('kv_cache_quant_algo');
  const bits = quantisation?.section('kv_cache_scheme')?.get('num_bits') ?? (algorithm && Number(algorithm.at(-1)));
  if (bits === 4) uncovered('a 4-bit KV cache');
  return bits === 8;
}

/** Throws a MetadataError for a missing or absurd fact, and UncoveredScheme for a cache that has no formula here. */
export function checkpointShapeOf(config: ModelConfig): CheckpointShape {
  const { root, text } = config;
  for (const [key, scheme] of Object.entries(UNCOVERED_KEYS)) if (text.get(key)) uncovered(`${scheme} (${key})`);

  const layers = text.requiredSize(['num_hidden_layers', 'n_layer', 'num_layers', 'n_layers'], MAX_LAYERS);
  const windowTokens = windowOf(text);
  const kinds = layerKindsOf(text, layers).map((kind) => (kind === 'sliding' && !windowTokens ? 'full' : kind));
  const countOf = (wanted: LayerKind): number => kinds.filter((kind) => kind === wanted).length;
  const [full, sliding, recurrent] = [countOf('full'), countOf('sliding'), countOf('recurrent')];
  if (sliding > 0 && recurrent > 0) uncovered('sliding-window and recurrent layers together');
  if (full + sliding + recurrent === 0) text.fail('describes no layer that keeps a cache');

  const headKeys = ['num_attention_heads', 'n_head', 'n_heads'];
  // A purely recurrent model has no heads: it is split over cards along its width.
  const heads = full + sliding > 0 ? text.requiredSize(headKeys, MAX_HEADS) : text.requiredSize(WIDTH_KEYS, MAX_WIDTH);
  text.size(WIDTH_KEYS, MAX_WIDTH);
  return {
    format: 'checkpoint',
    layers,
    fullLayers: full,
    attention: attentionOf(config, heads),
    ...(windowTokens && sliding > 0 && { sliding: { layers: sliding, windowTokens } }),
    ...(recurrent > 0 && { recurrent: { layers: recurrent, stateBytes: stateBytesOf(text) } }),
    heads,
    visionHeads: visionOf(config)?.size(['num_attention_heads', 'num_heads'], MAX_HEADS),
    vocabulary: [text, root].flatMap((part) => part.size(['vocab_size', 'padded_vocab_size'], MAX_VOCABULARY) ?? [])[0],
    hasExperts: EXPERT_KEYS.some((key) => Number(text.get(key)) > 1),
    declaresFp8Cache: declaresFp8Cache(config),
  };
}
