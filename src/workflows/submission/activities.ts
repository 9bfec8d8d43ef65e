import { proxyActivities } from '@temporalio/workflow';
import type { createSubmissionActivities } from '../../activities/submission';
import { STORE_ACTIVITY } from '../run';

type Activities = ReturnType<typeof createSubmissionActivities>;

/** For steps that use only the store, the settings or Temporal. */
export const quick = proxyActivities<Activities>(STORE_ACTIVITY);

/** For steps that take a while, so that a dead worker is soon missed. The send is one of them: the ledger's claim is what makes its retry safe. */
export const heartbeating = proxyActivities<Activities>({
  startToCloseTimeout: '1 hour',
  heartbeatTimeout: '10s',
  retry: { initialInterval: '500ms', maximumInterval: '10s', maximumAttempts: 6 },
});
