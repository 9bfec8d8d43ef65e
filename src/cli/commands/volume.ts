import type { Command } from 'commander';
import { action } from '../command';

export function registerVolume(program: Command): void {
  const volume = program.command('volume').description('list, verify and prune the snapshots on a volume of this host');
  const subcommand = (name: string, description: string): Command =>
    volume
      .command(name, { isDefault: name === 'list' })
      .description(description)
      .option('--root <dir>', "the volume's folder (default: staging.root)")
      .option('--volume <name>', 'one of staging.volumes');
  const handlers = () => import('../staging/volume.js');

  subcommand('list', 'show each snapshot and its size').action(action(async () => (await handlers()).list));
  subcommand('verify', 'hash every file against its recorded digest')
    .argument('[model...]', 'only these: owner/name, or the id of a profile')
    .option('--repair', 'fetch missing and damaged files again')
    .action(action(async () => (await handlers()).verify));
  subcommand('prune', 'show what abandoned downloads have left')
    .option('--execute', 'delete it')
    .action(action(async () => (await handlers()).prune));
}
