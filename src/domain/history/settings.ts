import { z } from 'zod';
import { durationSchema } from '../duration';
import { section } from '../settings-section';

export const windowDaysSchema = z.int().min(1).max(36_500);

export const historySettingsSchema = section({
  windowDays: windowDaysSchema.default(7),
  minLedgerEntries: z.int().nonnegative().default(500),
  /** 0 or less keeps the whole archive. */
  archiveLimit: z.int().default(0),
  /** An older failure says little about today's engines, so its log is not read. */
  logMaxAge: durationSchema.default('180d'),
  blocks: section({ minModels: z.int().positive().default(2), lifetime: durationSchema.default('30d') }),
});
