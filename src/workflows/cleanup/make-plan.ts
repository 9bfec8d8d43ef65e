import type { PlanSummary, SuppliedKnowledge } from '../../activities/cleanup/planning';
import type { CleanupPolicy } from '../../domain/cleanup/survey';
import { setProgress } from '../run';
import { listQueues, scanAges, scanArchitectures, scanSizes, writePlan } from './activities';

/** Lists every account and applies the three rules. It changes nothing on the platform. */
export async function makePlan(policy: CleanupPolicy, supplied: SuppliedKnowledge): Promise<PlanSummary> {
  setProgress({ stage: 'listing queues' });
  const surveyId = await listQueues({ policy, supplied, nowMs: Date.now() });

  setProgress({ stage: 'reading sizes' });
  const memory = await scanSizes({ surveyId });

  setProgress({ stage: 'reading configs' });
  const architecture = await scanArchitectures({ surveyId });

  setProgress({ stage: 'reading ages' });
  const age = await scanAges({ surveyId, earlierScanIds: [memory, architecture] });

  return writePlan({ surveyId, scanIds: { memory, architecture, age } });
}
