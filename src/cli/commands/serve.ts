import type { Command } from 'commander';
import { action, number } from '../command';

export function registerServe(program: Command): void {
  program
    .command('up')
    .description('run a Temporal server, its web UI and a worker until Ctrl-C')
    .option('--port <port>', 'port of the server (default: 7233, or any free one)', number)
    .option('--ui-port <port>', 'port of the web UI (default: 8233, or any free one)', number)
    .action(action(async () => (await import('../serve.js')).up));

  program
    .command('worker')
    .description('run a worker for the Temporal server that TEMPORAL_ADDRESS or a profile names')
    .action(action(async () => (await import('../serve.js')).worker));
}
