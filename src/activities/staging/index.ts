import type { Services } from '../services';

export function createStagingActivities(services: Services) {
  void services;
  return {};
}
