import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { PLATFORM_PATHS, platformFailure } from '../../src/sandbox/platform';

/** Each case's `expected` was computed by the legacy script. */
export const cases = readFileSync(join(__dirname, 'cases/cleanup.jsonl'), 'utf8')
  .trim()
  .split('\n')
  .map((line) => JSON.parse(line));

const REFUSED = platformFailure(40000, 'refused');
const TIME_FIELDS = ['modelLastModified', 'recentCutoff', 'architectureBlockExpiresAt'];

export function settingsOf({ settings: { activeTaskCap }, accounts, gpuMemoryGiB }) {
  return {
    accounts: accounts.map((_, at) => ({ name: `account-${at + 1}`, activeTaskCap })),
    builtinGpus: false,
    gpus: Object.fromEntries(Object.entries(gpuMemoryGiB).map(([name, memoryGiB]) => [name, { memoryGiB }])),
    platform: { frameworkStatsPath: `${PLATFORM_PATHS.frameworks}?taskType={taskType}&gpu={gpu}` },
    cleanup: { memoryBasis: 'repository', maxStops: null },
  };
}

export function inputOf({ settings, blocks, contexts }, shiftMs) {
  const { execute, architectureOnly, reservedSlots, recentModelDays, stopBatchSize } = settings;
  const shifted = blocks.map((block) => ({
    ...block,
    expiresAt: block.expiresAt && new Date(Date.parse(block.expiresAt) + shiftMs).toISOString(),
  }));
  return { execute, architectureOnly, reservedSlots, recentModelDays, stopBatchSize, blocks: shifted, contexts };
}

function arrangeHub({ hubs }, { models }, shiftMs) {
  for (const [repository, { files, lastModified, config }] of Object.entries(models)) {
    hubs.addModel({
      repository,
      lastModifiedMs: lastModified && Date.parse(lastModified) + shiftMs,
      files: (files ?? []).map(({ path, size }) => ({ path, sizeBytes: size })),
    });
    const path = `/api/v1/models/${repository}/repo`;
    if (!files) hubs.modelscope.addFault({ when: `${path}/files`, answer: { status: 403 } });
    hubs.modelscope.addFault({ when: path, answer: config ? { body: config } : { status: 404 } });
  }
}

/** Makes the sandbox behave as the case describes, races included. */
export function arrange(yard, testCase, shiftMs) {
  const { platform, hubs } = yard;
  const fired = new Set();
  const fire = (trigger, accountNumber?) => {
    if (fired.has(`${trigger}${accountNumber ?? ''}`)) return;
    fired.add(`${trigger}${accountNumber ?? ''}`);
    for (const { when, account, action, taskId } of testCase.events) {
      if (when !== trigger || (accountNumber && account !== accountNumber)) continue;
      const task = platform.accounts[account - 1].tasks.find((row) => String(row?.taskId) === String(taskId));
      if (/^\s*(waiting|running)\s*$/i.test(task.status)) task.status = action === 'start' ? 'running' : 'success';
    }
  };
  hubs.modelscope.addFault({ answer: (serve) => (fire('afterPlan'), serve()) });
  arrangeHub(yard, testCase, shiftMs);

  testCase.accounts.forEach(({ tasks, failListing, failStop, ignoreStatusFilter }, at) => {
    const account = Object.assign(platform.accounts[at], {
      tasks: structuredClone(tasks),
      ignoresStatusFilter: ignoreStatusFilter,
    });
    const isOwn = (request, path) => request.headers['xc-token'] === account.token && request.url.pathname === path;
    const listingFails = ({ url }) =>
      ({
        always: true,
        afterPlan: fired.has('afterPlan'),
        afterFirstStop: fired.has(`afterFirstStop${at + 1}`),
        runningOnly: url.searchParams.get('status') === 'running',
      })[failListing];
    platform.addFault({
      when: (request) => isOwn(request, PLATFORM_PATHS.page) && listingFails(request),
      answer: REFUSED,
    });
    platform.addFault({
      when: (request) => isOwn(request, PLATFORM_PATHS.stop),
      async answer(serve) {
        const reply = failStop ? REFUSED : await serve();
        fire('afterFirstStop', at + 1);
        return reply;
      },
    });
  });

  for (const [key, names] of Object.entries(testCase.frameworks)) {
    const isAskedFor = ({ url: { searchParams: query } }) =>
      `${query.get('gpu')}|${query.get('taskType')}`.toLowerCase() === key.toLowerCase();
    if (names) platform.frameworks.set(key.toLowerCase(), names);
    else platform.addFault({ when: isAskedFor, answer: REFUSED });
  }
}

/** Brings a report to a form in which the legacy one and ours can be compared for equality. */
export function comparable(actual, expected, shiftMs, key = '') {
  if (expected === '<error>') return typeof actual === 'string' && actual ? expected : actual;
  if (Array.isArray(expected) && expected[0] === '<error>') return actual?.length > 0 ? expected : actual;
  if (TIME_FIELDS.includes(key) && actual && expected) {
    const slackMs = key === 'recentCutoff' ? 120_000 : 1000;
    return Math.abs(Date.parse(actual) - shiftMs - Date.parse(expected)) <= slackMs ? expected : actual;
  }
  if (Array.isArray(actual)) return actual.map((entry, at) => comparable(entry, expected?.[at], shiftMs, key));
  if (actual && typeof actual === 'object') {
    return Object.fromEntries(
      Object.entries(actual).map(([name, value]) => [name, comparable(value, expected?.[name], shiftMs, name)]),
    );
  }
  return actual;
}
