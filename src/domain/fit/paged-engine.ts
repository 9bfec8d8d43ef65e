import { ownValue } from '../collections';
import { GIB } from '../numbers';
import { pagedBudgetBytes } from './budgets';
import { loadedWeightsBytes, PAGED_CACHE_TYPES, servesFloat32 } from './dtypes';
import { type Card, type CardLoad, errorBytes, type Estimator } from './estimator';
import type { CheckpointShape, ModelFacts } from './facts';
import { isAtLeast, type Launch } from './launch';
import { BLOCK_TOKENS, type CacheOptions, recurrentBlock, requestBytes, tensorParallelFault } from './paged-cache';

const LOADER_BYTES = 0.05 * GIB;
/** The middle of the 0.5 to 1.9 GiB seen on H100. */
const CUDA_GRAPH_BYTES = 1.2 * GIB;
const FIRST_VERSION_COUNTING_GRAPHS = '0.21';
/** What the largest vocabularies add to the overhead's floor. */
const UNKNOWN_VOCABULARY_BYTES = 3 * GIB;
const LARGE_CARD_BYTES = 70 * GIB;
const DEFAULTS = { small: { batchTokens: 2048, sequences: 256 }, large: { batchTokens: 8192, sequences: 1024 } };

/** Activations, communication buffers and graphs. SGLang keeps all of these outside its memory fraction. */
function overheadBytesOf({ vocabulary = 0, hasExperts }: CheckpointShape, launch: Launch, ranks: number): number {
  const { backend, backendVersion, enforceEager } = launch;
  if (backend === 'sglang') return 0;
  const fittedGiB = Math.max(1, 0.45 + vocabulary / 75_000) + (ranks > 1 ? 1.85 : 0) + (hasExperts ? 0.4 : 0);
  const countsGraphs =
    backend === 'vllm' && !enforceEager && backendVersion && isAtLeast(backendVersion, FIRST_VERSION_COUNTING_GRAPHS);
  return fittedGiB * GIB + (countsGraphs ? CUDA_GRAPH_BYTES : 0);
}

/** Up to 0.19, vLLM left prefix caching off for recurrent models. Otherwise the dearer case is assumed. */
const cachesPrefixesOfHybrids = ({ backend, backendVersion }: Launch): boolean =>
  backend !== 'vllm' || !backendVersion || isAtLeast(backendVersion, '0.20');

/** vLLM, and SGLang: both take a fixed share of each card and fill what the model leaves of it with cache pages. */
export class PagedEngine implements Estimator {
  readonly stepTokens = BLOCK_TOKENS;
  readonly extraErrorBytes: number;
  private readonly stages: number;
  /** The share of the layers in the fullest pipeline stage. */
  private readonly stageShare: number;
  private readonly ranks: number;
  private readonly smallest: Card;
  private readonly cache: CacheOptions;
  private readonly weightsBytes: number;
  private readonly overheadBytes: number;

  constructor(
    facts: ModelFacts,
    private readonly shape: CheckpointShape,
    private readonly launch: Launch,
    private readonly cards: readonly Card[],
  ) {
    this.extraErrorBytes = shape.vocabulary ? 0 : UNKNOWN_VOCABULARY_BYTES;
    this.stages = launch.pipelineParallel ?? 1;
    this.stageShare = Math.ceil(shape.layers / this.stages) / shape.layers;
    this.ranks = cards.length / (launch.dataParallel ?? 1);
    this.smallest = cards.reduce((least, card) => (card.memoryBytes < least.memoryBytes ? card : least));
    const modelElementBytes = shape.declaresFp8Cache ? 1 : servesFloat32(launch) ? 4 : 2;
    this.cache = {
      tensorParallel: this.ranks / this.stages,
      elementBytes: ownValue(PAGED_CACHE_TYPES, launch.kvDtype ?? '') ?? modelElementBytes,
      batchTokens: launch.batchTokens ?? DEFAULTS.small.batchTokens,
      prefixCaching: launch.prefixCaching ?? cachesPrefixesOfHybrids(launch),
      fullSlidingCache: launch.fullSlidingCache ?? false,
    };
    if (shape.sliding && !launch.batchTokens && this.affordsLargeBatch())
      this.cache.batchTokens = DEFAULTS.large.batchTokens;
    this.weightsBytes =
      (loadedWeightsBytes(facts, launch) * this.stageShare) / this.cache.tensorParallel + LOADER_BYTES;
    this.overheadBytes = overheadBytesOf(shape, launch, this.ranks);
  }

  loads(tokens: number): CardLoad[] {
    const { weightsBytes, overheadBytes } = this;
    const kvBytes = requestBytes(this.shape, this.cache, tokens) * this.stageShare;
    return this.cards.map((card) => ({ weightsBytes, kvBytes, overheadBytes, budgetBytes: this.budgetOf(card) }));
  }

  bookedBytes(): number[] {
    return this.cards.map((card) => this.budgetOf(card));
  }

  refusal(): string | undefined {
    const { shape, launch } = this;
    const size = this.cache.tensorParallel;
    const fault = tensorParallelFault(shape, size, launch.textOnly);
    if (fault) {
      const legal = [1, 2, 3, 4, 5, 6, 7, 8, 16].filter((other) => !tensorParallelFault(shape, other, launch.textOnly));
      return `a tensor-parallel size of ${size} does not divide the model's ${fault}: use ${legal.join(', ')}`;
    }
    if (this.stages > shape.layers) return `${this.stages} pipeline stages are more than the ${shape.layers} layers`;
    const blocks = this.stateBlocks();
    if (blocks < 1 || blocks >= (launch.maxSequences ?? 0)) return undefined;
    return `the pool holds the recurrent state of ${blocks} sequences: lower --max-num-seqs from ${launch.maxSequences}`;
  }

  launchFlags(tokens: number): string[] {
    const { backend, kvDtype, dtype, quantization, dataParallel = 1, maxSequences } = this.launch;
    const isSglang = backend === 'sglang';
    const pinsBatch = this.shape.sliding !== undefined && !this.launch.batchTokens;
    const fraction = Number((this.budgetOf(this.smallest) / this.smallest.memoryBytes).toFixed(3));
    const flags: [vllm: string, sglang: string, value: string | number | false | undefined][] = [
      ['--max-model-len', '--context-length', tokens],
      ['--gpu-memory-utilization', '--mem-fraction-static', fraction],
      ['--tensor-parallel-size', '--tp-size', this.cache.tensorParallel > 1 && this.cache.tensorParallel],
      ['--pipeline-parallel-size', '--pp-size', this.stages > 1 && this.stages],
      ['--data-parallel-size', '--dp-size', dataParallel > 1 && dataParallel],
      ['--dtype', '--dtype', servesFloat32(this.launch) ? 'float32' : dtype],
      ['--quantization', '--quantization', quantization],
      ['--kv-cache-dtype', '--kv-cache-dtype', kvDtype?.startsWith('fp8') && kvDtype],
      ['--max-num-batched-tokens', '--chunked-prefill-size', pinsBatch && this.cache.batchTokens],
      ['--max-num-seqs', '--max-running-requests', maxSequences ?? this.loweredSequences()],
    ];
    return flags.flatMap(([vllm, sglang, value]) => (value ? [isSglang ? sglang : vllm, String(value)] : []));
  }

  advice(): string[] {
    const sequences = this.launch.maxSequences || this.launch.backend === 'sglang' ? 0 : this.loweredSequences();
    if (!sequences) return [];
    return [`start it with --max-num-seqs ${sequences}: the pool lacks recurrent state for the default number`];
  }

  /**
   * vLLM's default batch is larger on large cards, and sliding layers cache a batch beyond their window. It is assumed
   * only where the extra memory pays for that, so that a larger card never fares worse. The launch flags pin it.
   */
  private affordsLargeBatch(): boolean {
    const bytesWith = (batchTokens: number): number =>
      requestBytes(this.shape, { ...this.cache, batchTokens }, 2 ** 31);
    const costBytes = bytesWith(DEFAULTS.large.batchTokens) - bytesWith(DEFAULTS.small.batchTokens);
    const threshold = { memoryBytes: LARGE_CARD_BYTES, freeBytes: LARGE_CARD_BYTES };
    return this.budgetOf(this.smallest) - this.budgetOf(threshold) >= costBytes;
  }

  private budgetOf(card: Card): number {
    return pagedBudgetBytes(card, this.launch, this.ranks);
  }

  /** How many sequences' recurrent state the pool holds, if it is `lessBytes` smaller than estimated. */
  private stateBlocks(lessBytes = 0): number {
    if (!this.shape.recurrent) return Infinity;
    const poolBytes = this.budgetOf(this.smallest) - this.weightsBytes - this.overheadBytes - lessBytes;
    return Math.floor(poolBytes / (recurrentBlock(this.shape, this.cache).bytes * this.stageShare));
  }

  /** vLLM refuses to start with more sequences than blocks of state, so the count must hold if the estimate is low. */
  private loweredSequences(): number | undefined {
    const blocks = this.stateBlocks(errorBytes(this.budgetOf(this.smallest)));
    const { sequences } = DEFAULTS[this.smallest.memoryBytes >= LARGE_CARD_BYTES ? 'large' : 'small'];
    return blocks < sequences ? Math.max(1, blocks) : undefined;
  }
}
