import { MIB } from '../numbers';
import { freeBudgetBytes } from './budgets';
import { loadedWeightsBytes } from './dtypes';
import { type Card, type CardLoad, type Estimator, neededBytes } from './estimator';
import type { ModelFacts } from './facts';
import type { Launch } from './launch';

/** Whether the model is sized without a KV cache. Qwen3's embedding and reranking models are served as generators. */
export function hasFlatClaim(facts: ModelFacts, { backend, claimBytes, category = facts.category }: Launch): boolean {
  if (claimBytes !== undefined || backend === 'voxbox') return true;
  if (facts.format === 'gguf' || !category || category === 'llm' || category === 'unknown') return false;
  return !(['embedding', 'reranker'].includes(category) && facts.profile.modelType?.startsWith('qwen3'));
}

/** GPUStack's rules of thumb for models that generate no text, or the operator's own figure. */
export function flatClaim(facts: ModelFacts, launch: Launch, cards: readonly Card[]): Estimator {
  const { claimBytes, category = facts.category } = launch;
  const weightsBytes = claimBytes ?? loadedWeightsBytes(facts, launch);
  const isBare = claimBytes !== undefined || category === 'image';
  const loads = cards.map((card): CardLoad => ({
    weightsBytes: weightsBytes / cards.length,
    kvBytes: 0,
    overheadBytes: isBare ? 0 : (weightsBytes / cards.length) * (category === 'text_to_speech' ? 2 : 0.2) + 512 * MIB,
    budgetBytes: freeBudgetBytes(card, launch),
  }));
  const basis = claimBytes === undefined ? 'a rule of thumb for models without a KV cache' : 'the claim in the spec';
  return {
    stepTokens: 1,
    loads: () => loads,
    bookedBytes: () => loads.map(neededBytes),
    launchFlags: () => [],
    advice: () => [`sized by ${basis}`],
  };
}
