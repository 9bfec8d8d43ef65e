import { z } from 'zod';

/** A YAML key whose entries are all commented out reads as null, and means the same as leaving it out. */
export const emptyWhenBlank = <Schema extends z.ZodType>(
  schema: Schema,
  empty: object = {},
): z.ZodType<z.output<Schema>> => z.preprocess((value) => value ?? empty, schema).prefault(empty as never);

/** A group of settings: it may be left out, and an unknown key in it is an error. */
export const section = <Shape extends z.ZodRawShape>(shape: Shape): z.ZodType<z.output<z.ZodObject<Shape>>> =>
  emptyWhenBlank(z.strictObject(shape));
