import type { Block } from '../blocks';
import type { GpuTable } from '../gpus';
import type { HubName } from '../model-reference';
import type { SubmissionContext } from '../submission-context';
import type { ActiveTask } from '../task';
import type { CleanupSettings } from './settings';

/** The worker's settings with a run's input on top. */
export interface CleanupPolicy extends CleanupSettings {
  execute: boolean;
  hub: HubName;
}

export interface QueuedTask extends ActiveTask {
  /** Counts from 1, in configured order. */
  accountIndex: number;
  hub: HubName;
  context?: SubmissionContext;
}

export interface AccountLimits {
  capacity: number;
  /** The last queue position that an old model may hold. */
  threshold: number;
}

interface SurveyedAccount extends AccountLimits {
  index: number;
  name: string;
  /** With any, the account's tasks are only a part of its queue. */
  listingErrors: string[];
}

/** Everything that a plan starts from. */
export interface Survey {
  nowMs: number;
  policy: CleanupPolicy;
  gpus: GpuTable;
  blocks: Block[];
  accounts: SurveyedAccount[];
  /** By account, then id. */
  tasks: QueuedTask[];
}

/** What the hubs said, by `modelKey`. A model whose lookup failed is absent. */
export type Facts<Fact> = ReadonlyMap<string, Fact>;

export interface HubModel {
  hub: HubName;
  modelId: string;
}

export const modelKey = ({ hub, modelId }: HubModel): string => `${hub}:${modelId}`;

export const taskKey = (task: { accountIndex: number; taskId: string }): string =>
  `${task.accountIndex}/${task.taskId}`;

/** An account that holds more than its configured cap has shown that its real cap is higher. */
export function accountLimits(activeTaskCap: number, activeCount: number, reservedSlots: number): AccountLimits {
  const capacity = Math.max(activeTaskCap, activeCount);
  return { capacity, threshold: Math.max(0, capacity - reservedSlots) };
}
