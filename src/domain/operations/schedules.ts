import type { z } from 'zod';
import { cleanupInputSchema } from '../cleanup/input';
import { ownValue } from '../collections';
import { InputError, parseInput } from '../errors';
import { syncInputSchema } from '../history/sync';
import { stageInputSchema } from '../staging/request';
import { namesModels, submitInputSchema } from '../submission/requests';
import type { ScheduleSettings } from './settings';

const INPUT_SCHEMAS: Record<ScheduleSettings['workflow'], z.ZodType> = {
  cleanupQueue: cleanupInputSchema,
  syncHistory: syncInputSchema,
  submitModels: submitInputSchema,
  stageModels: stageInputSchema,
};

/** Finds now the mistakes that would otherwise fail every run, with nobody watching. */
export function checkScheduleInputs(schedules: Record<string, ScheduleSettings>, lists: Record<string, string>): void {
  for (const [name, { workflow, input }] of Object.entries(schedules)) {
    const source = `schedules.${name}.input`;
    parseInput(INPUT_SCHEMAS[workflow], input, source);
    if (workflow !== 'submitModels') continue;
    const request = submitInputSchema.parse(input);
    if (!request.execute && !namesModels(request)) throw new InputError(`${source}: name a list or some models`);
    if (request.list !== undefined && !ownValue(lists, request.list)) {
      throw new InputError(`${source}: list: submission.lists has no ${request.list}`);
    }
  }
}

interface AnyResult {
  failure?: string | null;
  errors?: { error: string }[];
  results?: { reference: string; error?: string }[];
}

/** A cleanup, a sync and a staging run complete even when a part of them fails, and say so in their result. */
export function failureIn(result: unknown): string | undefined {
  const { failure, errors, results } = (result ?? {}) as AnyResult;
  const model = results?.find(({ error }) => error);
  return failure ?? errors?.[0]?.error ?? (model && `${model.reference}: ${model.error}`);
}
