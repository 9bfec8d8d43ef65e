import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import getPort from 'get-port';
import { SEARCH_ATTRIBUTES } from '../../domain/operations/labels';
import { findTemporalCli } from './find-cli';

export interface EmbeddedServerOptions {
  /** Absent: in memory. Only one server at a time may use a file: see `state-server.ts`. */
  databasePath?: string;
  /** Absent: any free port. */
  port?: number;
  /** Absent: no web UI, and so no need of search attributes. */
  uiPort?: number;
  withoutSchedules?: boolean;
  /** Return once the port is open, half a second before the server says so. The first call then waits for it. */
  returnsEarly?: boolean;
  say?: (message: string) => void;
}

export interface EmbeddedServer {
  address: string;
  uiUrl?: string;
  pid: number;
  /** Rejects if the server ends before `stop` is called, and never resolves. */
  crashed: Promise<never>;
  stop(): Promise<void>;
}

const HOST = '127.0.0.1';
const START_TIMEOUT_MS = 120_000;

// The shell becomes the server, and leaves a watcher on our pipe to it. The pipe closes however we end, even by
// kill -9, and the watcher then ends its process group. SIGKILL is safe: the server commits before it answers.
const GUARD = 'exec 3<&0; (read _ <&3; kill -9 0) >/dev/null 2>&1 & exec "$@"';

const DYNAMIC_CONFIG = [
  // The default of 20 makes each activity in a sequence wait about 100 ms.
  'history.transferProcessorMaxPollRPS=1000',
  'frontend.enableServerVersionCheck=false',
];

function serverArguments(port: number, { databasePath, uiPort, withoutSchedules }: EmbeddedServerOptions): string[] {
  const pragmas = ['--sqlite-pragma', 'journal_mode=WAL', '--sqlite-pragma', 'synchronous=NORMAL'];
  const attributes = SEARCH_ATTRIBUTES.flatMap((name) => ['--search-attribute', `${name}=KeywordList`]);
  const config = [...DYNAMIC_CONFIG, ...(withoutSchedules ? ['worker.enableScheduler=false'] : [])];
  return [
    ...['server', 'start-dev', '--ip', HOST, '--port', String(port), '--log-level', 'error'],
    ...(uiPort ? ['--ui-port', String(uiPort), ...attributes] : ['--headless']),
    ...(databasePath ? ['--db-filename', databasePath, ...pragmas] : []),
    ...config.flatMap((value) => ['--dynamic-config-value', value]),
  ];
}

export const freePort = (preferred?: number): Promise<number> => getPort({ port: preferred, host: HOST });

async function untilListening(port: number): Promise<void> {
  for (;;) {
    const socket = connect(port, HOST);
    const isOpen = await once(socket, 'connect').then(
      () => true,
      () => false,
    );
    socket.destroy();
    if (isOpen) return;
    await sleep(25);
  }
}

/** Starts a real Temporal server that cannot outlive this process. */
export async function startEmbeddedServer(options: EmbeddedServerOptions = {}): Promise<EmbeddedServer> {
  const program = await findTemporalCli(options.say ?? (() => undefined));
  const port = options.port ?? (await freePort());
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^TEMPORAL_|_PROXY$/i.test(name)));
  // Its own process group also keeps Ctrl-C from reaching it before the run has been cancelled.
  const child = spawn('/bin/sh', ['-c', GUARD, 'sh', program, ...serverArguments(port, options)], {
    detached: true,
    env,
  });

  let lastOutput = '';
  let stopping = false;
  child.stderr.on('data', (piece: Buffer) => (lastOutput = (lastOutput + piece.toString()).slice(-600)));
  const ended = once(child, 'close');
  const crashed = ended.then(() =>
    stopping
      ? new Promise<never>(() => undefined)
      : Promise.reject(new Error(`the Temporal server ended unexpectedly. ${lastOutput}`.trim())),
  );
  const stop = async (): Promise<void> => {
    stopping = true;
    child.kill('SIGKILL');
    await ended;
  };

  // It prints its addresses once it is ready.
  const giveUp = setTimeout(() => child.kill('SIGKILL'), START_TIMEOUT_MS);
  await Promise.race([
    once(child.stdout, 'data'),
    crashed,
    ...(options.returnsEarly ? [untilListening(port)] : []),
  ]).finally(() => clearTimeout(giveUp));
  const uiUrl = options.uiPort ? `http://${HOST}:${options.uiPort}` : undefined;
  return { address: `${HOST}:${port}`, uiUrl, pid: child.pid ?? 0, crashed, stop };
}
