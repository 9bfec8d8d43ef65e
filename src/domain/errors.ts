import type { z } from 'zod';

/** The failure type of a wrong flag, setting, file or workflow input. The command line exits 2 on it. */
export const INVALID_INPUT = 'InvalidInput';

/** A mistake that the user must correct: never retried. */
export class InputError extends Error {
  override readonly name = INVALID_INPUT;
  readonly type = INVALID_INPUT;
}

/** The message of an error, skipping the wrappers that Temporal puts around a failed activity or workflow. */
export function messageOf(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  const isWrapper = ['ActivityFailure', 'ChildWorkflowFailure', 'WorkflowFailedError'].includes(error.name);
  return isWrapper && error.cause ? messageOf(error.cause) : error.message;
}

/** The kind of failure, such as `InvalidInput` or `rate_limited`, from under any of Temporal's wrappers. */
export function failureTypeOf(error: unknown): string | undefined {
  if (!(error instanceof Error)) return undefined;
  const { type } = error as { type?: unknown };
  return typeof type === 'string' ? type : failureTypeOf(error.cause);
}

/** One line per problem, each starting with the field's name. */
export function describeIssues(error: z.ZodError, nameField: (path: string) => string = (path) => path): string {
  const lines = error.issues.flatMap((issue) => {
    const path = issue.path.map(String);
    if (issue.code === 'unrecognized_keys') return issue.keys.map((key) => `${[...path, key].join('.')}: unknown key`);
    return path.length > 0 ? `${nameField(path.join('.'))}: ${issue.message}` : issue.message;
  });
  return [...lines.slice(0, 5), ...(lines.length > 5 ? [`and ${lines.length - 5} more`] : [])].join('; ');
}

/** Validates what a user gave us. `source` says where it came from, such as a file's path. */
export function parseInput<Schema extends z.ZodType>(schema: Schema, value: unknown, source: string): z.output<Schema> {
  const parsed = schema.safeParse(value);
  if (!parsed.success) throw new InputError(`${source}: ${describeIssues(parsed.error)}`);
  return parsed.data;
}
