import type { Services } from '../services';

export function createFitActivities(services: Services) {
  void services;
  return {};
}
