import { languageModel } from '../../src/sandbox/models';
import { PLATFORM_PATHS } from '../../src/sandbox/platform';

export const GPU = 'MetaX_c-500';
export const LONG_AGO = Date.parse('2024-01-01');

/** Settings with every wait shrunk. */
export const quickly = (submission = {}, others = {}) => ({
  submission: {
    perMinute: null,
    reconcile: { interval: '50ms', attempts: 2 },
    errorBackoff: { step: '50ms', max: '100ms', attempts: 3 },
    queueFullBackoff: { step: '100ms', max: '200ms' },
    pollInterval: '200ms',
    ...submission,
  },
  ...others,
});

/** Puts models on the hubs and gives their names. */
export function publish({ hubs }, names, traits) {
  for (const name of names) hubs.addModel(languageModel(name, traits));
  return names;
}

export const named = (prefix, count) => Array.from({ length: count }, (_, at) => `${prefix}${at + 1}`);

/** Waiting tasks that someone else's tool put in an account. */
export function fillQueue({ platform }, count, account = 0) {
  for (const modelId of named(`filler/a${account}-`, count)) {
    platform.accounts[account].tasks.push({ taskId: platform.nextTaskId(), modelId, gpuType: GPU, status: 'waiting' });
  }
}

/** The models of all submission requests that reached the platform, whatever it answered. */
export const sends = ({ platform }) =>
  platform.requests
    .filter(({ url }) => url.pathname === PLATFORM_PATHS.add)
    .map(({ body }) => JSON.parse(body).modelAddress.split('/').slice(-2).join('/'));

export const onSend = ({ platform }, answer, times) => platform.addFault({ when: PLATFORM_PATHS.add, answer, times });

/** The platform creates the task, and we get `answer` in place of its reply. */
export const afterCreating = (answer) => (serve) => serve().then(() => answer);

export const states = ({ items }) => items.map(({ state }) => state);
