import type { ActiveStatus, ActiveTask } from '../task';
import type { TaskId } from '../task-id';
import { type Candidate, isInPhase } from './candidate';

export type Withdrawn = Candidate & {
  recheckedQueuePosition: number | null;
  recheckedStatus: ActiveStatus;
  policyChangeReason: string;
};

export interface Recheck {
  kept: Candidate[];
  withdrawn: Withdrawn[];
  /** No longer active. */
  gone: Candidate[];
}

export interface RecheckRules {
  threshold: number;
  spareRunning: boolean;
}

interface Lens extends RecheckRules {
  /** The tasks that hold a queue position, by id. */
  ranked: readonly ActiveTask[];
  advancedReason: string;
  /** Why a task that is otherwise eligible must be left alone. */
  veto?: (candidate: Candidate) => string | undefined;
}

function recheck(candidates: readonly Candidate[], active: readonly ActiveTask[], lens: Lens): Recheck {
  const listed = new Map(active.map((task) => [task.taskId, task]));
  const positions = new Map(lens.ranked.map(({ taskId }, at) => [taskId, at + 1]));
  const result: Recheck = { kept: [], withdrawn: [], gone: [] };

  for (const candidate of candidates) {
    const task = listed.get(candidate.taskId);
    // A run can resume against another platform, where the id belongs to another task.
    const status = task?.modelId === candidate.modelId && task.gpuType === candidate.gpuType ? task.status : undefined;
    const isForMemory = isInPhase(candidate, 'memory');
    const position = isForMemory ? undefined : positions.get(candidate.taskId);
    const hasStarted = status === 'running' && (!isForMemory || lens.spareRunning);
    const hasAdvanced = isInPhase(candidate, 'age') && (position ?? 0) <= lens.threshold;
    const change = hasStarted ? 'task_started_running' : hasAdvanced ? lens.advancedReason : lens.veto?.(candidate);

    if (!status) result.gone.push(candidate);
    else if (change) {
      const found = { recheckedQueuePosition: position ?? null, recheckedStatus: status, policyChangeReason: change };
      result.withdrawn.push({ ...candidate, ...found });
    } else {
      result.kept.push({ ...candidate, recheckedQueuePosition: candidate.recheckedQueuePosition ?? position });
    }
  }
  return result;
}

/**
 * Before an account's first stop. Positions leave out the tasks that are to go for memory or architecture.
 * `lapsed` are the tasks of the first plan that a renewed plan no longer names.
 */
export function recheckPlan(
  candidates: readonly Candidate[],
  active: readonly ActiveTask[],
  { lapsed, ...rules }: RecheckRules & { lapsed: ReadonlySet<TaskId> },
): Recheck {
  const leaving = new Set(
    candidates.filter((entry) => !isInPhase(entry, 'age') && !lapsed.has(entry.taskId)).map(({ taskId }) => taskId),
  );
  const result = recheck(candidates, active, {
    ...rules,
    ranked: active.filter(({ taskId }) => !leaving.has(taskId)),
    advancedReason: 'queue_position_or_status_changed',
    veto: ({ taskId }) => (lapsed.has(taskId) ? 'not_in_renewed_plan' : undefined),
  });
  // A stopped task reports the position that it held when its phase began, not this one.
  return { ...result, kept: result.kept.map((entry) => ({ ...entry, recheckedQueuePosition: undefined })) };
}

/** Before every batch. A kept task gets its position at its phase's first check, and keeps it. */
export function recheckPhase(
  candidates: readonly Candidate[],
  active: readonly ActiveTask[],
  rules: RecheckRules,
): Recheck {
  return recheck(candidates, active, {
    ...rules,
    ranked: active,
    advancedReason: 'queue_position_status_or_policy_changed',
  });
}
