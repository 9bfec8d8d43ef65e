import { Context } from '@temporalio/activity';
import type { Progress } from '../../domain/progress';
import { PROGRESS_SIGNAL } from '../../domain/staging/request';

/** The workflows that want to hear of a download's progress, and when the oldest of them started. */
export interface Audience {
  workflowIds: string[];
  sinceMs: number;
}

const LOOK_INTERVAL_MS = 500;
const SHORTEST_INTERVAL_MS = 1000;
/** Every signal lengthens a history. Spaced by this share of the run's age, a day's download sends about 500. */
const SHARE_OF_AGE = 1 / 60;

/** Passes progress on to workflows, for their `progress` query. A signal that is lost does no harm. */
export function relayProgress({ workflowIds, sinceMs }: Audience) {
  const { client, info } = Context.current();
  let latest: Progress | undefined;
  let sent: { progress?: Progress; atMs: number } = { atMs: 0 };

  const timer = setInterval(() => {
    const intervalMs = Math.max(SHORTEST_INTERVAL_MS, (Date.now() - sinceMs) * SHARE_OF_AGE);
    const isNews = JSON.stringify(latest) !== JSON.stringify(sent.progress);
    if (!isNews || (latest?.stage === sent.progress?.stage && Date.now() - sent.atMs < intervalMs)) return;
    sent = { progress: latest, atMs: Date.now() };
    const news = { snapshotId: info.workflowExecution?.workflowId, progress: latest };
    for (const id of workflowIds)
      client.workflow
        .getHandle(id)
        .signal(PROGRESS_SIGNAL, news)
        .catch(() => undefined);
  }, LOOK_INTERVAL_MS);

  return { update: (progress: Progress) => void (latest = progress), stop: () => clearInterval(timer) };
}
