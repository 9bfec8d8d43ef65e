import { defaultRoot, namedRoots } from '../../volume/roots';
import type { Services } from '../services';
import { createVolumeActivities } from './volume-activities';

/** On the main task queue, a run that names no volume stages into `staging.root`. */
export function createStagingActivities(services: Services) {
  const { settings } = services;
  return {
    ...createVolumeActivities(services, [defaultRoot(settings), ...namedRoots(settings).values()]),
    readVolumeTimeout: (): Promise<string> => Promise.resolve(settings.staging.volumeTimeout),
  };
}

export type StagingActivities = ReturnType<typeof createStagingActivities>;
