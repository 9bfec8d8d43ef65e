import type { z } from 'zod';

/** Undefined when it is not JSON. */
export function jsonIn(source: string | Uint8Array): unknown {
  try {
    return JSON.parse(typeof source === 'string' ? source : new TextDecoder().decode(source));
  } catch {
    return undefined;
  }
}

/** For a model's own files: Python writes Infinity and NaN into its JSON, and Mamba configs hold one. */
export const pythonJsonIn = (bytes: Uint8Array): unknown =>
  jsonIn(new TextDecoder().decode(bytes).replace(/(?<=[:,[]\s{0,40})(-?Infinity|NaN)(?=\s*[,\]}])/g, '1e999'));

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** A field of a reply that we can do without: a wrong value counts as none. */
export const optional = <Schema extends z.ZodType>(schema: Schema): z.ZodCatch<z.ZodOptional<Schema>> =>
  schema.optional().catch(undefined);
