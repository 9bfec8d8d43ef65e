import { proxyActivities } from '@temporalio/workflow';
import type { createSubmissionActivities } from '../../activities/submission';

/**
 * The send is retried like the rest: the ledger's claim is what makes that safe. A frozen worker can swallow several
 * attempts, so there are many, and a silent one is soon given up.
 */
export const activities = proxyActivities<ReturnType<typeof createSubmissionActivities>>({
  startToCloseTimeout: '1 hour',
  heartbeatTimeout: '10s',
  retry: { initialInterval: '500ms', maximumInterval: '5s', maximumAttempts: 15 },
});
