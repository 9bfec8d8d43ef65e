import { z } from 'zod';
import { durationSchema } from '../duration';
import { section } from '../settings-section';

export const evaluationSettingsSchema = section({
  catalog: z.string().trim().min(1).nullable().default(null),
  cacheLifetime: durationSchema.default('1h'),
  cacheEntries: z.int().nonnegative().default(5000),
  /** How many models are read at a time. */
  concurrency: z.int().min(1).max(256).default(64),
});
