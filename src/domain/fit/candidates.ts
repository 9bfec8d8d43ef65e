import { groupBy } from '../collections';
import { pagedBudgetBytes } from './budgets';
import type { FleetCard, Worker } from './fleet';
import type { Job } from './job';
import { estimatorFor, takesFixedShare, contextFor } from './judge';
import { hasFlatClaim } from './flat-claim';
import type { Launch } from './launch';

/** Cards that one replica could run on, and how it would be spread over them. */
export interface Candidate {
  cards: FleetCard[];
  launch: Launch;
}

const MOST_CARDS_SEARCHED = 128;

const upTo = (last: number, first = 1): number[] => Array.from({ length: last - first + 1 }, (_, at) => first + at);

const emptiestFirst = (cards: readonly FleetCard[]): FleetCard[] => cards.toSorted((a, b) => b.freeBytes - a.freeBytes);

/** vLLM and SGLang refuse to start on a card that has less free than the share they take. */
export const isAvailable = ({ facts, launch, cards = 1 }: Job, card: FleetCard): boolean =>
  card.freeBytes > 0 && (!takesFixedShare(facts, launch) || card.freeBytes >= pagedBudgetBytes(card, launch, cards));

/** Unless the flags say otherwise, tensor parallelism stays within a worker and each worker is a pipeline stage. */
export function candidateOf({ launch }: Job, cards: FleetCard[]): Candidate {
  const workers = new Set(cards.map(({ worker }) => worker)).size;
  const stages = cards.length % workers === 0 ? workers : cards.length;
  return { cards, launch: { ...launch, pipelineParallel: launch.pipelineParallel ?? stages } };
}

function withinOneWorker(job: Job, workers: readonly Worker[], size: number): FleetCard[][] {
  const available = workers.flatMap(({ cards }) => cards.filter((card) => isAvailable(job, card)));
  if (size === 1) return available.map((card) => [card]);
  const groups = [...groupBy(available, ({ worker, runtime }) => `${worker} ${runtime}`).values()];
  return groups.filter((cards) => cards.length >= size).map((cards) => emptiestFirst(cards).slice(0, size));
}

/** Workers with the same number of the same card. With no count asked for, each is taken whole and must be idle. */
function acrossEqualWorkers(job: Job, workers: readonly Worker[], count: number): FleetCard[][] {
  const shares = workers.flatMap(({ cards }) => {
    const size = job.cards ? job.cards / count : cards.length;
    const share = emptiestFirst(cards.filter((card) => isAvailable(job, card))).slice(0, size);
    return size > 0 && share.length === size && share.every(({ name }) => name === share[0]?.name) ? [share] : [];
  });
  const groups = [...groupBy(shares, (share) => `${share.length} ${share[0]?.name}`).values()];
  return groups.filter((group) => group.length >= count).map((group) => group.slice(0, count).flat());
}

function* cardSets(job: Job, workers: readonly Worker[]): Generator<FleetCard[][]> {
  const { facts, launch, spec } = job;
  const cards = job.cards ?? (hasFlatClaim(facts, launch) && !launch.claimBytes ? 1 : undefined);
  const mostInOne = Math.max(...workers.map((worker) => worker.cards.length));
  for (const size of cards ? [cards] : upTo(mostInOne)) yield withinOneWorker(job, workers, size);
  if (spec.distributed_inference_across_workers === false || cards === 1) return;

  if (facts.format === 'gguf') {
    // llama.cpp hands out whole layers, so its cards need not be alike.
    const all = emptiestFirst(workers.flatMap((worker) => worker.cards).filter((card) => isAvailable(job, card)));
    const sizes = cards ? [cards] : upTo(Math.min(all.length, MOST_CARDS_SEARCHED), 2);
    for (const size of sizes.filter((wanted) => wanted <= all.length)) yield [all.slice(0, size)];
    return;
  }
  for (const count of upTo(Math.min(workers.length, MOST_CARDS_SEARCHED), 2))
    yield acrossEqualWorkers(job, workers, count);
}

/** Equally good candidates, best tier first: one card, more and more cards of one worker, then several workers. */
export function* candidateTiers(job: Job, workers: readonly Worker[]): Generator<Candidate[]> {
  const { facts } = job;
  // A size that was asked for is judged even if it is not legal, so that the refusal can say why.
  const isLegal = ({ cards, launch }: Candidate): boolean =>
    job.cards !== undefined ||
    cards.length === 1 ||
    !estimatorFor(facts, { ...launch, maxSequences: undefined }, cards)?.refusal?.(contextFor(facts, launch));
  for (const sets of cardSets(job, workers)) yield sets.map((cards) => candidateOf(job, cards)).filter(isLegal);
}
