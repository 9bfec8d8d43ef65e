import { report } from '../../src/cli/history/report';
import { loadScorer, submittedOnDay } from '../../src/store/history/statistics';
import { createDesk, recordStop } from './desk';

const at = '2026-03-15T12:00:00Z';
const kind = { framework: 'vllm', taskType: 'text-generation' };
const task = (taskId, fields = {}) => ({
  ...{ taskId, modelId: `acme/m${taskId}`, gpuType: 'gpu', ...kind },
  ...{ status: 'success', verifyResult: 1, updateTime: '2026-03-15T01:00:00Z', ...fields },
});

async function deskWith(files, settings) {
  const desk = createDesk(settings);
  await desk.import(files);
  return desk;
}

test('H2: failures have a breakdown of their own, and the terminal shows only that, in English', async () => {
  const desk = await deskWith({ tasks: [task(1, { status: 'failed' }), task(2, { status: 'waiting' })] });
  const { json, text } = await desk.run(report, { at });
  expect(json.totals.failureBreakdown).toEqual({ '参数/模板问题': 1, '排队中/未知': 1 });
  expect(json.totals.failuresByLabel).toEqual({ '参数/模板问题': 1 });
  expect(text()).toMatch(/1 +job broke or was cancelled/);
  expect(text()).not.toMatch(/queued|\p{Script=Han}/u);
});

test("H3: our own stops are in no summary but in the day's count; other cancellations stay failures", async () => {
  const desk = await deskWith({ tasks: [task(1), ...[2, 3, 4, 5].map((id) => task(id, { status: 'cancelled' }))] });
  await desk.withStore(async (store) => {
    for (const taskId of ['2', '3', '4']) await recordStop(store, { taskId, reason: 'too large' });
  });
  expect(await desk.report({ at, all: true })).toMatchObject({
    totals: { total: 2, failureCount: 1 },
    stoppedByUsCount: 3,
    warnings: [],
    dailyCount: { totalCount: 5 },
    slotsFreed: { total: 3, byReason: { 'too large': 3 } },
    outcomesByDay: [{ day: '2026-03-15', successCount: 1, failureCount: 1, pendingCount: 0, stoppedCount: 3 }],
  });
});

test("H4: only the window's tasks are analysed, once each", async () => {
  const times = ['2026-03-08T11:59:59Z', '2026-03-08T12:00:00Z', at, '2026-03-15T12:00:01Z'];
  const tasks = times.map((updateTime, index) => task(index + 1, { updateTime }));
  const desk = await deskWith({ tasks: [...tasks, ...tasks] });
  expect((await desk.report({ at })).recordsAnalyzed).toBe(2);
  expect((await desk.report({ at, windowDays: 8 })).recordsAnalyzed).toBe(3);
  expect((await desk.report({ at, all: true })).recordsAnalyzed).toBe(4);
});

test('H5: a verifyResult that is text is read as a number, or else as null', async () => {
  const desk = await deskWith({
    tasks: ['1', ' -1 ', 'passed', '', true].map((verifyResult, id) => task(id + 1, { verifyResult })),
  });
  expect((await desk.report({ at })).totals.verifyResultCounts).toEqual({ 1: 1, '-1': 1, None: 3 });
});

test.each([
  ['Asia/Shanghai', 1],
  ['UTC', 0],
])('H5: a time without an offset is read in the zone %s', async (timeZone, count) => {
  const desk = await deskWith({ tasks: [task(1, { updateTime: '2026-03-15 19:00:00' })] }, { platform: { timeZone } });
  expect((await desk.report({ at })).recordsAnalyzed).toBe(count);
});

test("H6: the platform's midnight belongs to one day only", async () => {
  const desk = await deskWith({ ledger: [{ taskId: 1, submitTime: '2026-03-15T00:00:00+08:00' }] });
  expect((await desk.report({ day: '2026-03-14' })).dailyCount.totalCount).toBe(0);
  expect((await desk.report({ day: '2026-03-15' })).dailyCount.totalCount).toBe(1);
});

test("a task that only changed today is not one of today's submissions", async () => {
  const yesterday = '2026-03-14T01:00:00Z';
  const desk = await deskWith({
    tasks: [task(1, { createTime: yesterday }), task(2), task(3)],
    ledger: [{ taskId: 2, submitTime: yesterday }],
  });
  const count = await desk.withStore((store, settings) => submittedOnDay(store, settings, Date.parse(at)));
  expect(count).toEqual({ platformTaskCount: 1, ledgerOnlyCount: 0, totalCount: 1 });
});

test('H8: every score comes with its sample size', async () => {
  const desk = await deskWith({ tasks: [task(1), ...[2, 3, 4].map((id) => task(id, { gpuType: 'other' }))] });
  expect((await desk.report({ at })).scores).toMatchObject([
    { targetGpu: 'gpu', score: 135, sampleSize: 1 },
    { targetGpu: 'other', score: 135, sampleSize: 3 },
  ]);
});

test('scores are neutral until the ledger has minLedgerEntries entries', async () => {
  const desk = await deskWith({ tasks: [task(1)], ledger: [{ taskId: 1 }] }, { history: { minLedgerEntries: 2 } });
  const score = () =>
    desk.withStore(async (store, settings) =>
      (await loadScorer(store, settings, Date.parse(at)))({ targetGpu: 'gpu', ...kind }),
    );
  expect(await score()).toEqual({ score: 100, sampleSize: 0, warnings: [expect.stringContaining('1 of the 2')] });
  await desk.import({ ledger: [{ taskId: 2 }] });
  expect(await score()).toEqual({ score: 135, sampleSize: 1, warnings: [] });
});

test('the disabled report has empty summaries and gives its reason; a normal report lacks its keys', async () => {
  const desk = await deskWith({ tasks: [task(1)], ledger: [{ taskId: 1 }] });
  const disabled = await desk.report({ at, minLedgerEntries: 2 });
  expect(disabled).toMatchObject({
    ...Object.fromEntries(['totals', 'targetGpuSummary', 'taskTypeSummary'].map((key) => [key, { total: 0 }])),
    ...{ recordsAnalyzed: 0, ledgerEntries: 1, historyStatsEnabled: false, warnings: [disabled.historyStatsReason] },
  });
  expect(disabled.gpuSummaries).toEqual({});
  expect(await desk.report({ at })).not.toHaveProperty('historyStatsEnabled');
});

test("names that are Object's own, or hold escape sequences, are ordinary text", async () => {
  const desk = await deskWith({
    tasks: [task(1, { gpuType: '__proto__', status: 'constructor', framework: '\x1b[2Jx' })],
  });
  const { json, text } = await desk.run(report, { at, gpu: 'toString', framework: 'vllm' });
  expect(Object.keys(json.gpuSummaries)).toEqual(['__proto__']);
  expect(json).toMatchObject({ totals: { statusCounts: { constructor: 1 } }, candidate: { score: 100 } });
  expect((await desk.run(report, { at })).text() + text()).not.toContain('\x1b[2J');
});

test.each([
  [{ at: 'noon' }, '--at'],
  [{ windowDays: 0 }, '--window-days'],
  [{ day: '2026-02-30' }, '--day'],
  [{ framework: 'vllm' }, '--gpu'],
  [{ dayStart: at, dayEnd: '2026-01-01' }, '--day-end'],
])('the flags %j are refused, naming %s', async (flags, name) => {
  await expect(createDesk().report(flags)).rejects.toMatchObject({
    name: 'InvalidInput',
    message: expect.stringContaining(name),
  });
});

test('a stop of unknown outcome counts as ours only once the task is cancelled', async () => {
  const desk = await deskWith({ tasks: [task(1, { status: 'cancelled' }), task(2, { status: 'failed' })] });
  const batch = ['1', '2'].map((taskId) => ({ taskId, modelId: 'acme/m', gpuType: 'gpu', reason: 'too large' }));
  await desk.withStore((store) => store.receipts.recordSending({ runId: 'run-1', account: 'main' }, batch));
  expect(await desk.report({ at })).toMatchObject({ stoppedByUsCount: 1, totals: { failureCount: 1 } });
});

test("a task with no time of creation that was known before a day is not in that day's count", async () => {
  const later = { updateTime: '2999-01-02T01:00:00Z' };
  const desk = await deskWith({ tasks: [task(1, later), task(2, { ...later, createTime: later.updateTime })] });
  expect((await desk.report({ day: '2999-01-02' })).dailyCount.totalCount).toBe(1);
});
