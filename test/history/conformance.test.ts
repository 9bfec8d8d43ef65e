import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createDesk } from './desk';

const cases = readFileSync(join(__dirname, 'cases', 'history.jsonl'), 'utf8')
  .trim()
  .split('\n')
  .map((line) => JSON.parse(line));

const reportFlags = ({ windowDays, generatedAt, targetGpu, taskType }) => ({
  windowDays,
  at: generatedAt,
  gpu: targetGpu,
  taskType,
});

/** Each goes through `history import`, the store and `history report` or `history export`. */
const OPERATIONS = {
  async merge(desk, { existing, incoming, limit }) {
    await desk.import({ tasks: existing });
    await desk.import({ tasks: incoming, limit });
    return desk.archive();
  },
  async summarize(desk, { records }) {
    await desk.import({ tasks: records });
    return (await desk.report({})).totals;
  },
  async report(desk, input) {
    await desk.import(input);
    return desk.report(reportFlags(input));
  },
  async score(desk, input) {
    await desk.import(input);
    const scores = [];
    for (const { framework, ...selection } of input.candidates) {
      scores.push((await desk.report({ ...reportFlags({ ...input, ...selection }), framework })).candidate);
    }
    return scores;
  },
  async dailyCount(desk, { dayStart, dayEnd, ...files }) {
    await desk.import(files);
    return (await desk.report({ dayStart, dayEnd })).dailyCount;
  },
};

/** Drops the keys that modelyard adds to a result or a summary. Every map must match exactly. */
function comparable(actual, expected) {
  if (Array.isArray(actual)) return actual.map((item, at) => comparable(item, expected?.[at]));
  if (!actual || !expected || typeof actual !== 'object') return actual;
  const mayHaveMore = ['totals', 'total', 'score', 'totalCount'].some((key) => key in expected);
  const keys = Object.keys(mayHaveMore ? expected : actual);
  const sameInstant = (key) => key === 'generatedAt' && Date.parse(actual[key]) === Date.parse(expected[key]);
  return Object.fromEntries(
    keys.map((key) => [key, sameInstant(key) ? expected[key] : comparable(actual[key], expected[key])]),
  );
}

const resultOf = async ({ op, input, expected }) => comparable(await OPERATIONS[op](createDesk(), input), expected);
const resultOfCase = (id) => resultOf(cases.find((it) => it.id === id));

test.each(cases.filter(({ legacyOnly }) => !legacyOnly))('$id: $about', async (conformanceCase) => {
  expect(await resultOf(conformanceCase)).toEqual(conformanceCase.expected);
});

test('H1: a null framework is filled from the ledger', async () => {
  const { combinationStats } = await resultOfCase('legacy-null-blocks-ledger');
  expect(Object.keys(combinationStats)).toEqual(['text-generation|Ascend_910-b4|vllm']);
});

test("H4: a warning names the report's own window", async () => {
  expect((await resultOfCase('legacy-window-text')).warnings).toEqual(['GPU Ascend_910-b4 最近 30 天失败率偏高。']);
});

test('H6: a ledger line written twice counts once in its day', async () => {
  expect((await resultOfCase('legacy-daily-duplicates')).totalCount).toBe(1);
});
