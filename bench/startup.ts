import { SandboxPlatform } from '../src/sandbox/platform';
import { folderWith, inSeconds, type Measurement, timeCommand } from './support';

const RUNS = 5;

/** A cleanup of an empty queue has next to no work, so its whole time is what the server and the worker add. */
export default async function benchStartup(): Promise<Measurement[]> {
  const platform = await new SandboxPlatform().start();
  platform.addAccount('token');
  const folder = folderWith({ platform: { baseUrl: platform.url } });

  const median = async (args: string[], limitSeconds: number): Promise<Measurement> => {
    const times: number[] = [];
    while (times.length < RUNS) times.push((await timeCommand(folder, args, { MODELHUB_TOKEN: 'token' })).seconds);
    const seconds = times.sort((left, right) => left - right)[Math.floor(RUNS / 2)] ?? 0;
    const name = `modelyard ${args.join(' ')} (median of ${RUNS})`;
    return { name, measured: inSeconds(seconds), target: `${limitSeconds} s`, met: seconds <= limitSeconds };
  };
  const measurements = [
    await median(['--help'], 0.3),
    await median(['cleanup'], 3),
    await median(['cleanup', '--execute'], 3),
  ];
  await platform.stop();
  return measurements;
}
