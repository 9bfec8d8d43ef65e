import { z } from 'zod';
import { compareText } from './collections';

/** A platform task id as decimal text with no leading zeros. Ids are 64-bit, which a number cannot hold. */
export type TaskId = string;

/** Undefined unless the value is an integer above 0 that has lost no digits on its way here. */
export function parseTaskId(value: unknown): TaskId | undefined {
  if (typeof value === 'number') return Number.isSafeInteger(value) && value > 0 ? String(value) : undefined;
  return typeof value === 'string' ? /^\+?0*([1-9]\d*)$/.exec(value.trim())?.[1] : undefined;
}

export const taskIdSchema = z
  .union([z.string(), z.number()])
  .transform(parseTaskId)
  .pipe(z.string('expected a task id: a whole number above 0, in quotes if it is above 2^53'));

export const compareTaskIds = (left: TaskId, right: TaskId): number =>
  left.length - right.length || compareText(left, right);

/** Reports give an id as a number wherever that is exact. */
export const taskIdForReport = (id: TaskId): number | string => (Number.isSafeInteger(Number(id)) ? Number(id) : id);
