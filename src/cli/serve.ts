import { InputError } from '../domain/errors';
import { createLogger } from '../runtime/logger';
import { readCredentials } from '../runtime/settings/credentials';
import { loadSettings } from '../runtime/settings/load';
import type { Settings } from '../runtime/settings/schema';
import { type EmbeddedServer, freePort } from '../runtime/temporal/embedded-server';
import { findStateServer, tryStartStateServer } from '../runtime/temporal/state-server';
import { localTarget, type TemporalTarget } from '../runtime/temporal/target';
import { installRuntime, openServices, startWorker } from '../worker';
import type { Handler, Outcome } from './command';
import { runningTarget } from './open-session';
import { interrupted } from './signals';
import { say } from './terminal';

interface Ports {
  port?: number;
  uiPort?: number;
}

const DEFAULT_PORT = 7233;
const DEFAULT_UI_PORT = 8233;
const STOPPED: Outcome = { json: { stopped: true }, text: () => '' };

async function choosePort(flag: string, asked: number | undefined, preferred: number): Promise<number> {
  if (asked === undefined) return freePort(preferred);
  if ((await freePort(asked).catch(() => undefined)) === asked) return asked;
  throw new InputError(`${flag}: ${asked} is not a free port`);
}

/** Runs a worker for as long as `work` takes. */
async function serve(settings: Settings, target: TemporalTarget, logLevel: string, work: () => Promise<void>) {
  installRuntime(createLogger(logLevel));
  const services = await openServices(settings, await readCredentials(settings));
  const worker = await startWorker(services, target);
  await Promise.race([work(), worker.ended]);
  await worker.stop();
  await services.close();
}

/** Runs the state folder's server, its UI and a worker for as long as `work` takes. */
export async function whileUp(
  settings: Settings,
  options: Ports & { logLevel: string },
  work: (server: EmbeddedServer) => Promise<void>,
): Promise<void> {
  const port = await choosePort('--port', options.port, DEFAULT_PORT);
  const uiPort = await choosePort('--ui-port', options.uiPort, DEFAULT_UI_PORT);
  const server = await tryStartStateServer(settings.stateDir, 'up', { port, uiPort, say });
  if (!server) {
    const holder = findStateServer(settings.stateDir);
    const who = holder?.owner === 'up' ? `modelyard up (${holder.uiUrl})` : 'another modelyard command';
    throw new Error(`${who} is already running on ${settings.stateDir}`);
  }
  try {
    await Promise.race([
      serve(settings, localTarget(server.address), options.logLevel, () => work(server)),
      server.crashed,
    ]);
  } finally {
    await server.stop();
  }
}

export const up: Handler<Ports> = async (_args, flags) => {
  const settings = await loadSettings(flags.config);
  await whileUp(settings, { ...flags, logLevel: 'warn' }, ({ address, uiUrl }) => {
    say(`Temporal is at ${address}, and its UI at ${uiUrl}`);
    say(`A worker serves the task queue ${settings.taskQueue}. Ctrl-C stops both.`);
    return interrupted();
  });
  return STOPPED;
};

export const worker: Handler = async (_args, flags) => {
  const settings = await loadSettings(flags.config);
  const target = runningTarget(settings) ?? localTarget(`127.0.0.1:${DEFAULT_PORT}`);
  await serve(settings, target, 'info', interrupted);
  return STOPPED;
};
