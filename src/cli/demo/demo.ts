import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { mkdtemp, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { builtFile } from '../../runtime/installation';
import { loadSettings } from '../../runtime/settings/load';
import { startSandboxHubs } from '../../sandbox/hubs';
import { SandboxPlatform } from '../../sandbox/platform';
import type { Handler } from '../command';
import { whileUp } from '../serve';
import { interrupted } from '../signals';
import { paint, shellWord } from '../terminal';
import { cleanupAct } from './cleanup';
import { evaluationAct } from './evaluation';
import { loopAct } from './loop';
import type { DemoAct, DemoStage } from './stage';
import { stagingAct } from './staging';

const ACTS: DemoAct[] = [cleanupAct, evaluationAct, loopAct, stagingAct];
const TOKEN = 'simulated-token';

/** The user's own variables would lead the demo to real accounts, hubs or servers. */
function isolateEnvironment(folder: string): void {
  const leadsElsewhere =
    /^(MODELYARD_(?!LOG)|MODELHUB_|MODELSCOPE_|HF_|HUGGING_?FACE_|STRATEGY_ID|TEMPORAL_(?!CLI_PATH))/;
  for (const name of Object.keys(process.env)) if (leadsElsewhere.test(name)) delete process.env[name];
  process.env.HF_HOME = folder;
  process.env.TEMPORAL_CONFIG_FILE = join(folder, 'no-profile.toml');
  process.env.no_proxy = [process.env.no_proxy ?? process.env.NO_PROXY, '127.0.0.1'].filter(Boolean).join();
}

async function writeSettings({ folder, platform, hubs }: DemoStage): Promise<string> {
  const settings = {
    platform: { baseUrl: platform.url, strategyId: 'simulated-strategy' },
    accounts: [{ name: 'main', tokenFile: 'token' }],
    hubs: { huggingface: { endpoint: hubs.huggingface.url }, modelscope: { endpoint: hubs.modelscope.url } },
    staging: { minFreeGiB: 0 },
  };
  const path = join(folder, 'modelyard.yaml');
  await writeFile(join(folder, 'token'), TOKEN);
  await writeFile(path, `# The demo's settings. Every service here is simulated.\n${stringify(settings)}`);
  return path;
}

export const demo: Handler<{ keep?: boolean }> = async (_args, flags) => {
  const folder = await mkdtemp(join(tmpdir(), 'modelyard-demo-'));
  process.once('exit', () => rmSync(folder, { recursive: true, force: true }));
  isolateEnvironment(folder);
  const [platform, hubs] = await Promise.all([new SandboxPlatform().start(), startSandboxHubs({ latencyMs: 10 })]);
  platform.addAccount(TOKEN);

  const screen = flags.json ? process.stderr : process.stdout;
  const commands: string[] = [];
  const stage: DemoStage = {
    platform,
    hubs,
    folder,
    token: TOKEN,
    narrate: (title, sentence) =>
      screen.write(`\n${paint(['bold', 'cyan'], `== ${title} (simulated) ==`)}\n${sentence}\n`),
    async run(args, expectedCode = 0) {
      const command = ['modelyard', ...args.map(shellWord)].join(' ');
      screen.write(`\n${paint('bold', `$ ${command}`)}\n`);
      const child = spawn(process.execPath, [builtFile('cli/main.js'), ...args], {
        cwd: folder,
        stdio: ['ignore', screen, 2],
      });
      const [code] = (await once(child, 'close')) as [number | null];
      if (code !== expectedCode) throw new Error(`the demo ended early: \`${command}\` exited with ${code}`);
      commands.push(command);
    },
  };

  const configPath = await writeSettings(stage);
  screen.write('The platform, the hubs and every model below are simulated on this machine. Temporal is real.\n');
  const interruption = interrupted();
  await whileUp(await loadSettings(configPath), { logLevel: 'silent' }, async ({ uiUrl }) => {
    const perform = async (): Promise<void> => {
      for (const act of ACTS) await act(stage);
    };
    await Promise.race([perform(), interruption.then(() => Promise.reject(new Error('the demo was interrupted')))]);
    if (!flags.keep) return;
    screen.write(`\nThe Temporal UI is at ${uiUrl}. Ctrl-C ends the simulation. Until then, try:\n`);
    screen.write(`  modelyard --config ${shellWord(configPath)} cleanup\n`);
    await interruption;
  });
  const closing =
    '\nThat was the demo. For a real account, set MODELHUB_TOKEN and run `modelyard cleanup`: it only previews.';
  return { json: { simulated: true, commands }, text: () => closing };
};
