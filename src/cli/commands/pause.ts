import type { Command } from 'commander';
import { action, repeated } from '../command';

const load = () => import('../submission/pause.js');

export function registerPause(program: Command): void {
  const forAccounts = (name: string, description: string): Command =>
    program
      .command(name)
      .description(description)
      .argument('[accounts...]', 'default: all')
      .option('--account <name>', 'the same as naming it', repeated)
      .option('--all', 'the same as naming none');

  forAccounts('pause', 'send no more submissions until resumed')
    .option('--reason <text>', 'shown to whoever wonders why')
    .action(action(async () => (await load()).pause));
  forAccounts('resume', 'lift a pause, whatever caused it').action(action(async () => (await load()).resume));
}
