import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { atEnd } from '../support/cleanups';
import { sharedTemporal, startCli } from '../support/cli';
import { eventually } from '../support/eventually';
import { createWorld } from '../support/world';

const LONGER_THAN_A_COMMAND_WAITS_MS = 5500;

test('a worker that starts while Temporal is slow to answer waits for it', async () => {
  const [host, port] = sharedTemporal.TEMPORAL_ADDRESS.split(':');
  let awake;
  const slowServer = createServer(async (socket) => {
    socket.on('error', () => undefined);
    await (awake ??= sleep(LONGER_THAN_A_COMMAND_WAITS_MS));
    pipeline(socket, connect(Number(port), host), socket, () => undefined);
  });
  await once(slowServer.listen(0, host), 'listening');
  atEnd(() => void slowServer.close());

  const address = `${host}:${slowServer.address().port}`;
  const worker = startCli(await createWorld(), ['worker'], { TEMPORAL_ADDRESS: address });
  await eventually(() => /worker started|cannot reach/.test(worker.stderr));
  expect(worker.stderr).toMatch(/waiting for Temporal at [^]*worker started/);
});
