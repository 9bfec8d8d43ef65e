import { PLATFORM_PATHS } from '../../src/sandbox/platform';
import { runCli, startCli } from '../support/cli';
import { createWorld } from '../support/world';
import { GPU, onSend, publish, quickly, sends } from './support';

const SUBMIT = ['submit', 'org/m', '--gpu', GPU, '--execute', '--json'];
const NEVER = new Promise(() => undefined);

/** Each calls `strike` at its moment. */
const MOMENTS = {
  'before the send': (world, strike) => {
    // The first look-up is the check's, and the second the last step before the claim.
    let lookUps = 0;
    const when = ({ url }) => url.pathname === PLATFORM_PATHS.model && (lookUps += 1) === 2;
    world.platform.addFault({ when, answer: strike });
  },
  'during the send, which is lost': (world, strike) => onSend(world, strike, 1),
  'after the task was created': (world, strike) => onSend(world, (serve) => serve().then(strike), 1),
};

test.concurrent.each([
  ['before the send', 'submitted'],
  ['during the send, which is lost', 'unconfirmed'],
  ['after the task was created', 'submitted'],
])('a command that is killed %s is finished by the next, with one send in all', async (moment, state) => {
  const world = await createWorld(quickly({ sendTimeout: '2s' }));
  publish(world, ['org/m']);
  const victim = startCli(world, SUBMIT);
  MOMENTS[moment](world, () => (victim.child.kill('SIGKILL'), NEVER));
  expect((await victim.ended).code).toBeNull();

  const { json, stderr } = await runCli(world, SUBMIT);
  expect(stderr).toMatch(/Unfinished runs resume/);
  expect(json.items).toMatchObject([{ state }]);
  expect(sends(world)).toEqual(['org/m']);
});
