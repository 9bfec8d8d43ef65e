import { GIB, MIB } from '../numbers';
import type { Card } from './estimator';
import type { Launch } from './launch';

const VLLM_UTILIZATION = 0.9;

/** SGLang's defaults for cards of at least `fromGiB`. */
const SGLANG_TIERS = [
  { fromGiB: 0, prefillTokens: 2048, graphSlots: 8 },
  { fromGiB: 20, prefillTokens: 2048, graphSlots: 24 },
  { fromGiB: 35, prefillTokens: 4096, graphSlots: 32 },
  { fromGiB: 60, prefillTokens: 8192, graphSlots: 256 },
  { fromGiB: 160, prefillTokens: 16_384, graphSlots: 512 },
];

/** SGLang reserves more on larger cards. Just below a step, a card gets no more than the card at the step. */
function sglangStaticBytes(memoryBytes: number, ranks: number, batchTokens: number | undefined): number {
  const tiers = SGLANG_TIERS.filter((_, at) => (SGLANG_TIERS[at + 1]?.fromGiB ?? Infinity) * GIB > memoryBytes);
  const budgets = tiers.map(({ fromGiB, prefillTokens, graphSlots }) => {
    const reserveBytes = (512 + 1.5 * (batchTokens ?? prefillTokens) + 2 * graphSlots + 128 * ranks) * MIB;
    return Math.max(memoryBytes, fromGiB * GIB) - Math.max(reserveBytes, fromGiB >= 60 ? 10 * GIB : 0);
  });
  return Math.max(0, Math.min(...budgets));
}

/** What vLLM or SGLang takes of a card at start-up, whatever the model needs. */
export function pagedBudgetBytes({ memoryBytes }: Card, launch: Launch, ranks: number): number {
  if (launch.backend !== 'sglang') return memoryBytes * (launch.utilization ?? VLLM_UTILIZATION);
  const { utilization, batchTokens } = launch;
  return utilization ? memoryBytes * utilization : sglangStaticBytes(memoryBytes, ranks, batchTokens);
}

/** llama.cpp, and the engines of models that keep no cache, take only what they need. */
export const freeBudgetBytes = ({ memoryBytes, freeBytes }: Card, { utilization = 1 }: Launch): number =>
  Math.min(freeBytes, memoryBytes * utilization);
