import type { ActiveStatus } from '../task';
import type { TaskId } from '../task-id';

export const REASONS = {
  memory: 'certain_oom_repository_size_exceeds_gpu_capacity',
  architecture: 'known_framework_architecture_incompatible',
  age: 'old_model_beyond_account_queue_threshold',
} as const;

export type Phase = keyof typeof REASONS;

/** In the order in which they are stopped. */
export const PHASES = Object.keys(REASONS) as Phase[];

export interface TaskSummary {
  accountIndex: number;
  taskId: TaskId;
  modelId: string;
  gpuType: string;
  /** As first listed. */
  status: ActiveStatus;
}

export interface MemoryEvidence {
  gpuCapacityGiB: number;
  repositorySizeGiB: number;
  requiredGiB: number;
  /** Only when judged by weights, and they are known. */
  loadableWeightsGiB?: number;
  weightsRequiredGiB?: number;
}

export interface ArchitectureEvidence {
  taskType: string;
  framework: string;
  architectureMatchScope: 'exact_framework' | 'all_live_frameworks';
  evaluatedFrameworks: string[];
  architectureSignatures: string[];
  architectureSignature: string;
  architectureMatchType: string | null;
  architectureBlockExpiresAt: string | null;
  architectureBlockEvidenceCount: number;
}

export interface AgeEvidence {
  queuePosition: number;
  queueThreshold: number;
  modelLastModified: string;
  recentCutoff: string;
}

export type MemoryCandidate = TaskSummary & MemoryEvidence & { reason: typeof REASONS.memory };
export type ArchitectureCandidate = TaskSummary & ArchitectureEvidence & { reason: typeof REASONS.architecture };
export type AgeCandidate = TaskSummary & AgeEvidence & { reason: typeof REASONS.age };

/** A task that the plan would stop, with the numbers that justify it. */
export type Candidate = (MemoryCandidate | ArchitectureCandidate | AgeCandidate) & {
  cleanupReasons: string[];
  recheckedQueuePosition?: number | null;
};

export const summaryOf = ({ accountIndex, taskId, modelId, gpuType, status }: TaskSummary): TaskSummary => ({
  accountIndex,
  taskId,
  modelId,
  gpuType,
  status,
});

export const isInPhase = (candidate: Candidate, phase: Phase): boolean => candidate.reason === REASONS[phase];

export const zeroCounts = <Name extends string>(names: readonly Name[]): Record<Name, number> =>
  Object.fromEntries(names.map((name) => [name, 0])) as Record<Name, number>;
