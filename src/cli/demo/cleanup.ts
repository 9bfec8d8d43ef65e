import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { addBusyQueue } from '../../sandbox/busy-queue';
import type { DemoAct } from './act';

const TARGET = { framework: 'vllm', taskType: 'text-generation' };

export const cleanupAct: DemoAct = async (stage) => {
  const tasks = addBusyQueue(stage.platform, stage.hubs, stage.token);
  const block = { ...TARGET, targetGpu: 'Iluvatar_bi-100', architectureSignature: 'architectures:mamba2forcausallm' };
  await writeFile(join(stage.folder, 'blocks.json'), JSON.stringify([block]));
  await writeFile(
    join(stage.folder, 'contexts.json'),
    JSON.stringify(Object.fromEntries(tasks.map((task) => [task.taskId, TARGET]))),
  );
  const cleanup = ['cleanup', '--blocks', 'blocks.json', '--contexts', 'contexts.json'];

  stage.narrate('Clean up a queue', 'All 100 slots of an account are taken, and some of the tasks can never pass.');
  await stage.run(cleanup);
  await stage.run([...cleanup, '--execute']);
};
