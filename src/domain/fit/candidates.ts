import { groupBy } from '../collections';
import { pagedBudgetBytes } from './budgets';
import { hasFlatClaim } from './flat-claim';
import type { FleetCard, Worker } from './fleet';
import type { Job } from './job';
import { takesFixedShare } from './judge';
import type { Launch } from './launch';

/** How far the search goes when the spec does not say how many cards a replica takes. */
const MOST_WORKERS = 16;
const MOST_UNLIKE_CARDS = 32;

const upTo = (last: number, first = 1): number[] => Array.from({ length: last - first + 1 }, (_, at) => first + at);

const emptiestFirst = (cards: FleetCard[]): FleetCard[] => cards.sort((a, b) => b.freeBytes - a.freeBytes);

/** vLLM and SGLang refuse to start on a card that has less free than the share they take. */
export const isAvailable = ({ facts, launch, cards = 1 }: Job, card: FleetCard): boolean =>
  card.freeBytes > 0 && (!takesFixedShare(facts, launch) || card.freeBytes >= pagedBudgetBytes(card, launch, cards));

/** Unless the flags say otherwise, tensor parallelism stays within a worker and each worker is a pipeline stage. */
export function launchOn({ launch }: Job, cards: readonly FleetCard[]): Launch {
  const workers = new Set(cards.map(({ worker }) => worker)).size;
  const stages = cards.length % workers === 0 ? workers : cards.length;
  return { ...launch, pipelineParallel: launch.pipelineParallel ?? stages };
}

/** `count` of the shares, from workers that give the same number of the same card. */
function joinEqual(shares: FleetCard[][]): (count: number) => FleetCard[][] {
  const uniform = shares.filter((share) => share.every(({ name }) => name === share[0]?.name));
  const groups = [...groupBy(uniform, (share) => `${share.length} ${share[0]?.name}`).values()];
  return (count) => groups.filter((group) => group.length >= count).map((group) => group.slice(0, count).flat());
}

/**
 * The sets of cards that one replica could run on, in tiers of equally good ones:
 * one card, then more and more cards of one worker, then several workers.
 */
export function* candidateTiers(job: Job, workers: readonly Worker[]): Generator<FleetCard[][]> {
  const { facts, launch, spec } = job;
  const wanted = job.cards ?? (hasFlatClaim(facts, launch) && !launch.claimBytes ? 1 : undefined);
  const available = workers.map(({ cards }) => emptiestFirst(cards.filter((card) => isAvailable(job, card))));
  const groups = available.flatMap((cards) => [...groupBy(cards, ({ runtime }) => runtime).values()]);
  const sharesOf = (size: number): FleetCard[][] =>
    groups.filter(({ length }) => length >= size).map((cards) => cards.slice(0, size));

  for (const size of wanted ? [wanted] : upTo(Math.max(0, ...groups.map(({ length }) => length)))) {
    yield size === 1 ? groups.flat().map((card) => [card]) : sharesOf(size);
  }
  if (spec.distributed_inference_across_workers === false || wanted === 1) return;

  if (facts.format === 'gguf') {
    // llama.cpp hands out whole layers, so its cards need not be alike.
    const all = emptiestFirst(available.flat());
    const sizes = (wanted ? [wanted] : upTo(MOST_UNLIKE_CARDS, 2)).filter((size) => size <= all.length);
    for (const size of sizes) yield [all.slice(0, size)];
  } else if (wanted) {
    for (const count of upTo(wanted, 2)) if (wanted % count === 0) yield joinEqual(sharesOf(wanted / count))(count);
  } else {
    // Each worker is taken whole, so all its cards must be free.
    const join = joinEqual(available.filter(({ length }, at) => length > 0 && length === workers[at]?.cards.length));
    for (const count of upTo(MOST_WORKERS, 2)) yield join(count);
  }
}
