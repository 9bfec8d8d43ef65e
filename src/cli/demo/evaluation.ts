import { exampleModels } from '../../sandbox/example-models';
import type { DemoAct } from './act';

export const evaluationAct: DemoAct = async (stage) => {
  const models = exampleModels();
  for (const model of models) stage.hubs.addModel(model);

  stage.narrate('Will it run?', 'Three models on four GPUs, judged from listings, configs and headers alone.');
  const gpus = ['Cambricon_mlu-370-x4', 'MetaX_c-500', 'Kunlunxin_p-800', 'T4'];
  await stage.run(['evaluate', ...models.map(({ repository }) => repository), '--gpu', ...gpus]);

  stage.narrate('And if not, what would?', 'The 8B model at its full context on a 24 GB card.');
  await stage.run(['evaluate', 'demo/Qwen3-8B', '--gpu', 'RTX-4090', '--max-model-len', '40960']);
};
