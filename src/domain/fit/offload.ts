import { largestPassing } from './estimator';
import type { GgufShape, ModelFacts } from './facts';
import { hasFlatClaim } from './flat-claim';
import type { FleetCard, Worker } from './fleet';
import type { Job } from './job';
import { contextFor, estimatorFor, type Fit, judgeFit, wouldRun } from './judge';

/** One replica on its cards, with what it books of each and of its workers' RAM. */
export interface Replica {
  fit: Fit;
  workers: string[];
  cards: FleetCard[];
  vramBytes: number[];
  ramBytes: number;
}

function layersOf(facts: ModelFacts, shape: GgufShape, first: number, end: number): ModelFacts {
  const weightsBytes = ((facts.weightsBytes ?? 0) * (end - first)) / shape.layers.length;
  return { ...facts, weightsBytes, shape: { ...shape, layers: shape.layers.slice(first, end) } };
}

/** llama.cpp with its last layers on the worker's cards, as many as fit, and the others in RAM. */
export function offloadTo({ facts, launch, cards: mostCards }: Job, worker: Worker): Replica | undefined {
  const { shape } = facts;
  // A flat claim has no layers to leave behind.
  if (shape?.format !== 'gguf' || hasFlatClaim(facts, launch) || worker.freeRamBytes === undefined) return undefined;
  const [total, tokens] = [shape.layers.length, contextFor(facts, launch)];
  const usable = worker.unifiedMemory ? [] : worker.cards.filter(({ freeBytes }) => freeBytes > 0).slice(0, mostCards);
  const lastLayers = (count: number): ModelFacts => layersOf(facts, shape, total - count, total);
  const onGpu =
    usable.length === 0 ? 0 : largestPassing(0, total - 1, (count) => wouldRun(lastLayers(count), launch, usable));

  const rest = layersOf(facts, shape, 0, total - onGpu);
  const ram = [
    { memoryBytes: worker.freeRamBytes, freeBytes: worker.freeRamBytes, label: `the RAM of ${worker.name}` },
  ];
  const inRam = { ...launch, utilization: 1 };
  if (!wouldRun(rest, inRam, ram)) return undefined;
  const cards = onGpu > 0 ? usable : [];
  const fit = onGpu > 0 ? judgeFit(lastLayers(onGpu), launch, cards) : judgeFit(rest, inRam, ram);
  const launchFlags = fit.launchFlags.with(fit.launchFlags.indexOf('--n-gpu-layers') + 1, String(onGpu));
  const reasons = [`${total - onGpu} of ${total} layers run on the CPU, which is slow`, ...fit.reasons];
  return {
    fit: { ...fit, cards: cards.length, cpuLayers: total - onGpu, reasons, launchFlags },
    workers: [worker.name],
    cards,
    vramBytes: onGpu > 0 ? (estimatorFor(lastLayers(onGpu), launch, cards)?.bookedBytes(tokens) ?? []) : [],
    ramBytes: estimatorFor(rest, inRam, ram)?.bookedBytes(tokens)[0] ?? 0,
  };
}
