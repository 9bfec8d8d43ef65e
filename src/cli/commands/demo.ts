import type { Command } from 'commander';
import { action } from '../command';

export function registerDemo(program: Command): void {
  program
    .command('demo')
    .description('run the real workflows against a simulated platform and hubs')
    .option('--keep', 'stay up afterwards, with the Temporal UI, until Ctrl-C')
    .action(action(async () => (await import('../demo/demo.js')).demo));
}
