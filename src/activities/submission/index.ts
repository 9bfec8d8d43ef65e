import type { Services } from '../services';
import { createFollowActivities } from './follow';

export const createSubmissionActivities = (services: Services) => ({
  ...createFollowActivities(services),
});
