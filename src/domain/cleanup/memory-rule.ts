import { ownValue } from '../collections';
import { ceilingGiB, type GpuTable } from '../gpus';
import { GIB, roundHalfEven } from '../numbers';
import type { SubmissionContext } from '../submission-context';
import {
  type MemoryCandidate,
  type MemoryEvidence,
  REASONS,
  summaryOf,
  type TaskSummary,
  zeroCounts,
} from './candidate';
import { smallestLoadBytes, type WeightOption } from './loadable-weights';
import type { CleanupSettings } from './settings';
import { type Facts, modelKey, type Survey } from './survey';

export interface SizeFact {
  /** Absent when the hub leaves out a file's size. */
  repositoryBytes?: number;
  /** Absent when nobody has needed to work them out. */
  weights?: WeightOption[];
  /** The weights are then the least that they could be. */
  isDtypeUnknown?: boolean;
}

export interface MemoryQuestion {
  gpuType: string;
  context?: Pick<SubmissionContext, 'cards' | 'file'>;
}

export interface MemoryLimits {
  gpus: GpuTable;
  policy: Pick<CleanupSettings, 'memoryBasis' | 'loadOverhead'>;
}

const COUNTERS = ['repositorySizeUnknown', 'gpuCapacityUnknown', 'fitsKnownCapacity'] as const;
type Counter = (typeof COUNTERS)[number];
type SparedBecause = 'weights_fit' | 'weights_unknown' | 'running';

export type MemoryVerdict =
  | { action: 'keep'; because: Counter }
  | { action: 'spare'; because: SparedBecause; evidence: MemoryEvidence }
  | { action: 'stop'; evidence: MemoryEvidence };

export interface MemoryFindings {
  candidates: MemoryCandidate[];
  /** Too large by the whole repository's size, and kept all the same. */
  suspects: (TaskSummary & MemoryEvidence & { keptBecause: SparedBecause })[];
  skipped: Record<Counter, number>;
}

/** A stop cannot be undone, so a missing fact always keeps the task. */
export function judgeMemory(task: MemoryQuestion, size: SizeFact | undefined, limits: MemoryLimits): MemoryVerdict {
  const { memoryBasis, loadOverhead } = limits.policy;
  if (size?.repositoryBytes === undefined) return { action: 'keep', because: 'repositorySizeUnknown' };
  const cardGiB = ceilingGiB(ownValue(limits.gpus, task.gpuType));
  if (cardGiB === undefined) return { action: 'keep', because: 'gpuCapacityUnknown' };

  const gpuCapacityGiB = cardGiB * (task.context?.cards ?? 1);
  const repositoryGiB = size.repositoryBytes / GIB;
  if (repositoryGiB * loadOverhead <= gpuCapacityGiB) return { action: 'keep', because: 'fitsKnownCapacity' };
  const byRepository = {
    repositorySizeGiB: roundHalfEven(repositoryGiB, 3),
    requiredGiB: roundHalfEven(repositoryGiB * loadOverhead, 3),
    gpuCapacityGiB,
  };
  if (memoryBasis === 'repository') return { action: 'stop', evidence: byRepository };

  const loadBytes = smallestLoadBytes(size.weights ?? [], task.context?.file);
  if (loadBytes === undefined) return { action: 'spare', because: 'weights_unknown', evidence: byRepository };
  const weightsGiB = loadBytes / GIB;
  const evidence = {
    ...byRepository,
    loadableWeightsGiB: roundHalfEven(weightsGiB, 3),
    weightsRequiredGiB: roundHalfEven(weightsGiB * loadOverhead, 3),
  };
  if (weightsGiB * loadOverhead > gpuCapacityGiB) return { action: 'stop', evidence };
  return size.isDtypeUnknown
    ? { action: 'spare', because: 'weights_unknown', evidence: byRepository }
    : { action: 'spare', because: 'weights_fit', evidence };
}

/** Whether the task's verdict waits on weights that have not been worked out. */
export function needsWeights(task: MemoryQuestion, size: SizeFact, limits: MemoryLimits): boolean {
  return !size.weights && judgeMemory(task, size, limits).action === 'spare';
}

export function applyMemoryRule(survey: Survey, sizes: Facts<SizeFact>): MemoryFindings {
  const findings: MemoryFindings = { candidates: [], suspects: [], skipped: zeroCounts(COUNTERS) };
  for (const task of survey.policy.architectureOnly ? [] : survey.tasks) {
    const verdict = judgeMemory(task, sizes.get(modelKey(task)), survey);
    if (verdict.action === 'keep') {
      findings.skipped[verdict.because] += 1;
      continue;
    }
    const entry = { ...summaryOf(task), ...verdict.evidence };
    if (verdict.action === 'spare') findings.suspects.push({ ...entry, keptBecause: verdict.because });
    else if (task.status === 'running' && survey.policy.spareRunning) {
      findings.suspects.push({ ...entry, keptBecause: 'running' });
    } else findings.candidates.push({ ...entry, reason: REASONS.memory });
  }
  return findings;
}
