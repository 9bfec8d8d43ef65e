import type { Command } from 'commander';
import { action, repeated } from '../command';

const load = () => import('../submission/submissions.js');

export function registerSubmissions(program: Command): void {
  const submissions = program.command('submissions').description('list the ledger, and steer what is in the backlog');
  const choosing = (name: string, description: string, isDefault = false): Command =>
    submissions
      .command(name, { isDefault })
      .description(description)
      .argument('[models...]', 'only these models')
      .option('--gpu <name>', 'only this GPU; may be repeated', repeated)
      .option('--state <state>', 'only this state; may be repeated', repeated)
      .option('--account <name>', 'only this account')
      .option('--all', isDefault ? 'also tasks that were submitted by other means' : 'every entry that it applies to');

  choosing('list', 'show each entry and its state', true).action(action(async () => (await load()).list));
  choosing('hold', 'keep waiting entries from being sent').action(action(async () => (await load()).hold));
  choosing('release', 'let held entries go').action(action(async () => (await load()).release));
  choosing('cancel', 'take entries out of the backlog').action(action(async () => (await load()).cancel));
  choosing('resolve', 'settle unconfirmed entries, after looking at the platform yourself')
    .option('--task-id <id>', 'the task exists, and has this id')
    .option('--resend', 'no task exists: allow one more send')
    .action(action(async () => (await load()).resolve));
}
