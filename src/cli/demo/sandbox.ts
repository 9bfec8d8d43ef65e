import { rmSync } from 'node:fs';
import { mkdtemp, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { readCredentials } from '../../runtime/settings/credentials';
import { loadSettings } from '../../runtime/settings/load';
import { addBusyQueue } from '../../sandbox/busy-queue';
import { startSandboxHubs } from '../../sandbox/hubs';
import { languageModel } from '../../sandbox/models';
import { SandboxPlatform } from '../../sandbox/platform';
import type { Handler } from '../command';
import { runWorker } from '../operations/run-worker';
import { settingsWith, STOPPED, workerTarget } from '../serve';
import { interrupted } from '../signals';
import { say } from '../terminal';

/** Never the real workers' queue: a simulation must not take their runs. */
const TASK_QUEUE = 'modelyard-sandbox';
const TOKEN = 'simulated-token';

/** A worker for the user's own Temporal whose platform, hubs and store are simulated, and vanish with it. */
export const sandbox: Handler<{ listen?: string }> = async (_args, flags) => {
  const own = await settingsWith(flags);
  const folder = await mkdtemp(join(tmpdir(), 'modelyard-sandbox-'));
  process.once('exit', () => rmSync(folder, { recursive: true, force: true }));
  process.env.no_proxy = '*';
  delete process.env.MODELYARD_WEBHOOK_URL;

  const [platform, hubs] = await Promise.all([new SandboxPlatform().start(), startSandboxHubs()]);
  addBusyQueue(platform, hubs, TOKEN);
  hubs.addModel(languageModel('sandbox/llama-8b'));
  hubs.addModel(languageModel('sandbox/tiny', { weightsGiB: 0.01 }));

  const path = join(folder, 'modelyard.yaml');
  const simulated = {
    taskQueue: TASK_QUEUE,
    platform: { baseUrl: platform.url, strategyId: 'simulated-strategy' },
    hubs: { huggingface: { endpoint: hubs.huggingface.url }, modelscope: { endpoint: hubs.modelscope.url } },
    staging: { minFreeGiB: 0 },
    worker: { listen: own.worker.listen },
  };
  await writeFile(path, stringify(simulated));
  const env = { MODELHUB_TOKEN: TOKEN, HF_HOME: folder };
  const settings = await loadSettings(path, env);
  const credentials = await readCredentials(settings, env);

  await runWorker({ settings, credentials, target: workerTarget(own), logLevel: 'warn' }, () => {
    say(`A worker with a simulated platform and hubs serves the task queue ${TASK_QUEUE}.`);
    say('Its account is full, and its hubs have sandbox/llama-8b and sandbox/tiny. Ctrl-C ends it.');
    return interrupted();
  });
  return STOPPED;
};
