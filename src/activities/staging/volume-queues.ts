import type { Services } from '../services';

/** The task queue and the activities of each named volume that this worker serves. */
export function createVolumeQueues(services: Services): { taskQueue: string; activities: object }[] {
  void services;
  return [];
}
