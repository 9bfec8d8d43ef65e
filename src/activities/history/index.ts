import type { Services } from '../services';

export function createHistoryActivities(services: Services) {
  void services;
  return {};
}
