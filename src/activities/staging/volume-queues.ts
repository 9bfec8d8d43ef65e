import { volumeQueue } from '../../domain/staging/settings';
import { namedRoots } from '../../volume/roots';
import type { Services } from '../services';
import { createVolumeActivities } from './volume-activities';

/** The task queue and the activities of each named volume that this worker serves. */
export function createVolumeQueues(services: Services): { taskQueue: string; activities: object }[] {
  return [...namedRoots(services.settings)].map(([name, root]) => ({
    taskQueue: volumeQueue(services.settings.taskQueue, name),
    activities: createVolumeActivities(services, [root]),
  }));
}
