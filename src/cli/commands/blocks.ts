import type { Command } from 'commander';
import { action, repeated } from '../command';

const withBlockFlags = (command: Command): Command =>
  command
    .option('--gpu <name>', "the platform's name for the GPU")
    .option('--framework <name>', 'such as vllm')
    .option('--task-type <type>', 'such as text-generation')
    .option('--architecture <name>', 'as in config.json, such as LlamaForCausalLM; one block for each', repeated)
    .option('--model-type <type>', 'as in config.json, such as llama')
    .option('--signature <signature>', 'either of those as `blocks list` prints it');

export function registerBlocks(program: Command): void {
  const blocks = program.command('blocks').description('architectures known to fail with a framework on a GPU');

  blocks
    .command('list', { isDefault: true })
    .description('show the blocks in force')
    .option('--all', 'also those that were lifted or removed, or have expired')
    .action(action(async () => (await import('../history/blocks.js')).list));

  withBlockFlags(blocks.command('add'))
    .description('block an architecture: submit refuses it, and cleanup stops its waiting tasks')
    .option('--expires <when>', 'a duration, a time or `never` (default: history.blocks.lifetime)')
    .option('--note <text>', 'why')
    .option('--file <file>', 'add a JSON or YAML list of blocks instead')
    .action(action(async () => (await import('../history/blocks.js')).add));

  withBlockFlags(blocks.command('remove'))
    .description('end the blocks that match; only new failures can bring one back')
    .argument('[keys...]', 'gpu|framework|taskType|signature, in place of the flags')
    .action(action(async () => (await import('../history/blocks.js')).remove));
}
