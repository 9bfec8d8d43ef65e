import { languageModel } from '../../sandbox/models';
import type { DemoAct } from './act';

const GPU = ['--gpu', 'Biren_166m'];
const LOG = "ValueError: Model architectures ['NovaForCausalLM'] are not supported for now.";

/** Submit, fail, learn: two failures teach a block, which then serves both the submitter and the cleaner. */
export const loopAct: DemoAct = async (stage) => {
  const { platform, hubs } = stage;
  const [first, second, sibling, latecomer] = ['nova/Nova-1B', 'nova/Nova-3B', 'nova/Nova-7B', 'nova/Nova-9B'] as const;
  for (const name of [first, second, sibling, latecomer]) hubs.addModel(languageModel(name, { architecture: 'Nova' }));

  stage.narrate('Submit', 'Three models of a new family are checked, and each is sent exactly once.');
  await stage.run(['submit', first, second, sibling, ...GPU, '--execute']);

  stage.narrate('Learn', 'Two of them fail: the engine does not know the architecture. A sync reads their logs.');
  for (const { modelId, taskId = '' } of platform.submissions) {
    if (modelId === first || modelId === second) platform.updateTask(taskId, { status: 'failed', log: LOG });
  }
  await stage.run(['history', 'sync']);

  stage.narrate('Refuse', 'A fourth model of the family is refused before it can take a slot.');
  await stage.run(['submit', latecomer, ...GPU, '--execute'], 1);

  stage.narrate(
    'Clean up',
    'The third is still waiting, and doomed. Cleanup frees its slot, with no flags to tell it so.',
  );
  await stage.run(['cleanup', '--execute']);
  await stage.run(['explain', sibling]);
};
