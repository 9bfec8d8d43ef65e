import pLimit from 'p-limit';
import type { EvaluationRequest } from '../../domain/fit/input';
import type { EvaluationReport, EvaluationResult, PendingModel } from '../../domain/fit/report';
import { withHeartbeat } from '../attempt';
import { publishReport } from '../documents';
import type { Services } from '../services';
import { type Evaluated, Evaluator, MAX_FAILURES, type Setback } from './evaluator';
import { type Plan, planOf } from './plan';

interface Batch {
  planId: string;
  models: PendingModel[];
  concurrency: number;
  /** How many of the plan's models earlier batches have finished. */
  done: number;
}

interface BatchOutcome {
  partId: string;
  deferred: PendingModel[];
  /** How long to leave the hub alone before the next batch. */
  waitMs: number;
  isRateLimited: boolean;
}

const RETRY_STEP_MS = 1000;
const RATE_LIMIT_STEP_MS = 5000;
/** Hugging Face's quota window is five minutes. */
const LONGEST_WAIT_MS = 15 * 60_000;

/** A spent quota is no fault of the model's, unless one model at a time makes no headway either. */
function settle(
  outcomes: (Evaluated | Setback)[],
  concurrency: number,
): { finished: Evaluated[] } & Omit<BatchOutcome, 'partId'> {
  const finished = outcomes.filter((outcome) => 'results' in outcome);
  const isStuck = concurrency === 1 && finished.length === 0;
  const settled = { finished, deferred: [] as PendingModel[], waitMs: 0, isRateLimited: false };
  for (const { pending, error, ifFinal } of outcomes.filter((outcome) => 'pending' in outcome)) {
    const isRateLimited = error.kind === 'rate_limited';
    const failures = (pending.failures ?? 0) + Number(!isRateLimited || isStuck);
    const waitMs = error.details.retryAfterMs ?? (isRateLimited ? RATE_LIMIT_STEP_MS : RETRY_STEP_MS * failures);
    if (failures >= MAX_FAILURES || waitMs > LONGEST_WAIT_MS) {
      finished.push(ifFinal());
      continue;
    }
    settled.deferred.push({ ...pending, failures });
    settled.waitMs = Math.max(settled.waitMs, waitMs);
    settled.isRateLimited ||= isRateLimited;
  }
  return settled;
}

function reportOf(evaluated: Evaluated[]): EvaluationReport {
  const results = evaluated.toSorted((left, right) => left.at - right.at).flatMap((model) => model.results);
  const counts = { fits: 0, tight: 0, no: 0, unknown: 0 };
  for (const { verdict } of results) counts[verdict] += 1;
  return {
    results,
    counts,
    models: evaluated.length,
    unreachableModels: evaluated.filter((model) => model.isUnreachable).length,
  };
}

export function createFitActivities(services: Services) {
  const { settings, store } = services;
  return {
    async planEvaluation(request: EvaluationRequest): Promise<{ planId: string; total: number; concurrency: number }> {
      const plan = await planOf(request, settings);
      const planId = await store.documents.put('evaluation-plan', plan);
      return { planId, total: plan.models.length, concurrency: settings.evaluation.concurrency };
    },

    /** Models whose hub asked for a wait come back deferred, so that the finished ones are not read again. */
    evaluateBatch: ({ planId, models, concurrency, done }: Batch): Promise<BatchOutcome> =>
      withHeartbeat(async ({ signal, report }) => {
        const plan = await store.documents.get<Plan>(planId);
        const evaluator = new Evaluator(services, plan, signal);
        const outcomes = await pLimit(concurrency).map(models, async (pending) => {
          signal.throwIfAborted();
          const outcome = await evaluator.evaluate(pending);
          if ('results' in outcome) report({ stage: 'evaluating', done: (done += 1), total: plan.models.length });
          return outcome;
        });
        await evaluator.saveCaches();
        const { finished, ...rest } = settle(outcomes, concurrency);
        return { partId: await store.documents.put('evaluation-part', finished), ...rest };
      }),

    async reportEvaluation({ partIds }: { partIds: string[] }): Promise<EvaluationResult> {
      const parts = await Promise.all(partIds.map((id) => store.documents.get<Evaluated[]>(id)));
      return publishReport(store.documents, 'evaluation', reportOf(parts.flat()));
    },
  };
}

export type FitActivities = ReturnType<typeof createFitActivities>;
