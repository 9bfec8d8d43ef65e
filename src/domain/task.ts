import { compareTaskIds, type TaskId } from './task-id';

/** A platform task, without its personal fields and its signed log URL. Blank text is left out. */
export interface TaskRecord {
  taskId: TaskId;
  modelId?: string;
  gpuType?: string;
  /** Trimmed and lower-cased; a status that we do not know is kept as it is. */
  status?: string;
  verifyResult?: number | string;
  taskType?: string;
  framework?: string;
  /** The platform's display label for the kind of model. */
  modelTaskLevel?: string;
  createTime?: string;
  updateTime?: string;
  hasLogUrl: boolean;
  logSyncStatus?: number | string | boolean;
}

export type ActiveStatus = 'waiting' | 'running';

export interface ActiveTask {
  taskId: TaskId;
  modelId: string;
  gpuType: string;
  status: ActiveStatus;
  taskType?: string;
  framework?: string;
}

/** The usable active tasks among records from several reads, once each and by id. Seen running, a task is running. */
export function activeTasksOf(records: readonly TaskRecord[]): ActiveTask[] {
  const tasks = new Map<TaskId, ActiveTask>();
  for (const { taskId, modelId, gpuType, status, taskType, framework } of records) {
    if (!modelId || !gpuType || (status !== 'waiting' && status !== 'running')) continue;
    if (tasks.get(taskId)?.status === 'running') continue;
    tasks.set(taskId, { taskId, modelId, gpuType, status, taskType, framework });
  }
  return [...tasks.values()].sort((left, right) => compareTaskIds(left.taskId, right.taskId));
}
