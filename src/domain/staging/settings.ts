import { z } from 'zod';
import { durationMs, durationSchema } from '../duration';
import { emptyWhenBlank, section } from '../settings-section';

const path = z.string().trim().min(1);
const connections = z.int().min(1).max(256);
const timeout = durationSchema.pipe(z.string().refine((text) => durationMs(text) > 0, 'expected more than zero'));

export const volumeNameSchema = z.string().regex(/^\w[\w.-]{0,99}$/, 'expected a name of letters, digits and ._-');

export const volumeQueue = (taskQueue: string, volume: string): string => `${taskQueue}-volume-${volume}`;

export const stagingSettingsSchema = section({
  root: path.nullable().default(null),
  volumes: emptyWhenBlank(z.record(volumeNameSchema, path)),
  profiles: path.nullable().default(null),
  minFreeGiB: z.number().nonnegative().default(8),
  connections: connections.optional(),
  maxConnections: connections.optional(),
  rangeMiB: z
    .number()
    .min(1 / 16)
    .max(1024)
    .default(8),
  inFlightMiB: z.number().min(1).max(4096).default(32),
  idleTimeout: timeout.default('30s'),
  attempts: z.int().min(1).max(1000).default(8),
  heartbeatTimeout: timeout.default('15s'),
  volumeTimeout: timeout.default('15s'),
}).transform(({ connections, maxConnections = connections ?? 64, ...others }) => ({
  ...others,
  // Someone who sets only `connections` means it as a limit.
  connections: Math.min(connections ?? 16, maxConnections),
  maxConnections,
}));
export type StagingSettings = z.output<typeof stagingSettingsSchema>;
