import type { Services } from '../services';

export function createSubmissionActivities(services: Services) {
  void services;
  return {};
}
