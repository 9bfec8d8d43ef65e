import fc from 'fast-check';
import { applyAgeRule, rankQueues } from '../../src/domain/cleanup/age-rule';
import { applyArchitectureRule } from '../../src/domain/cleanup/architecture-rule';
import { REASONS } from '../../src/domain/cleanup/candidate';
import { judgeMemory } from '../../src/domain/cleanup/memory-rule';
import { recheckPhase } from '../../src/domain/cleanup/recheck';
import { cleanupSettingsSchema } from '../../src/domain/cleanup/settings';
import { modelKey } from '../../src/domain/cleanup/survey';
import { DAY_MS } from '../../src/domain/duration';
import { GIB } from '../../src/domain/numbers';
import { task } from './queue';

fc.configureGlobal({ seed: 1, numRuns: 300 });

test('a model modified exactly at the cutoff is recent, and a millisecond earlier it is old', () => {
  const nowMs = 100 * DAY_MS;
  const survey = {
    nowMs,
    policy: { recentModelDays: 7 },
    accounts: [{ index: 1, threshold: 0, listingErrors: [] }],
    tasks: [task('1', 'm', { accountIndex: 1, hub: 'modelscope' })],
  };
  const stopsAt = (lastModifiedMs) =>
    applyAgeRule(survey, rankQueues(survey, []), new Map([['modelscope:acme/m', { lastModifiedMs }]])).candidates
      .length;
  expect([stopsAt(nowMs - 7 * DAY_MS), stopsAt(nowMs - 7 * DAY_MS - 1)]).toEqual([0, 1]);
});

test.each([
  [{ reservedSlots: -3 }, { reservedSlots: 0 }],
  [{ recentModelDays: 0 }, { recentModelDays: 7 }],
  [{ recentModelDays: -2 }, { recentModelDays: 1 }],
  [{ stopBatchSize: 0 }, { stopBatchSize: 1 }],
  [{ stopBatchSize: 101 }, { stopBatchSize: 100 }],
  [{ readConcurrency: 0 }, { readConcurrency: 1 }],
])('the setting %j is taken as %j', (written, effective) => {
  expect(cleanupSettingsSchema.parse(written)).toMatchObject(effective);
});

describe('the memory rule', () => {
  const bytes = fc.integer({ min: 0, max: 300 }).map((gib) => gib * GIB);
  const size = fc.record(
    { repositoryBytes: bytes, weights: fc.array(fc.record({ bytes, paths: fc.constant([]) })) },
    { requiredKeys: [] },
  );
  const gib = fc.integer({ min: 1, max: 200 });
  const stops = (fact, memoryGiB, memoryBasis = 'weights', cards = 1) =>
    judgeMemory({ gpuType: 'g', context: { cards } }, fact, {
      gpus: { g: { memoryGiB } },
      policy: { memoryBasis, loadOverhead: 1.2 },
    }).action === 'stop';

  test('stops by weights only what it would stop by the whole repository, and never on a missing fact', () => {
    fc.assert(
      fc.property(size, gib, (fact, memoryGiB) => {
        fc.pre(stops(fact, memoryGiB));
        expect(stops(fact, memoryGiB, 'repository')).toBe(true);
        expect(stops({ ...fact, weights: [] }, memoryGiB)).toBe(false);
        expect(stops({ ...fact, repositoryBytes: undefined }, memoryGiB)).toBe(false);
        expect(stops(fact, undefined)).toBe(false);
      }),
    );
  });

  test('never stops a task for having more memory or more cards', () => {
    fc.assert(
      fc.property(
        size,
        gib,
        gib,
        (fact, memoryGiB, more) => stops(fact, memoryGiB) || !stops(fact, memoryGiB + more, 'weights', 2),
      ),
    );
  });
});

test('a recheck sorts every candidate once, and keeps only those that are still eligible', () => {
  const row = fc.record({
    status: fc.constantFrom('waiting', 'running', 'ended'),
    reason: fc.constantFrom(undefined, ...Object.values(REASONS)),
  });
  fc.assert(
    fc.property(fc.array(row), fc.nat(6), fc.boolean(), (rows, threshold, spareRunning) => {
      const all = rows.map((fields, at) => task(String(at + 1), 'm', fields));
      const [active, candidates] = [all.filter(({ status }) => status !== 'ended'), all.filter(({ reason }) => reason)];
      const { kept, withdrawn, gone } = recheckPhase(candidates, active, { threshold, spareRunning });
      const ids = (entries) => entries.map(({ taskId }) => taskId).sort();
      expect(ids([...kept, ...withdrawn, ...gone])).toEqual(ids(candidates));
      for (const { taskId, status, reason } of kept) {
        expect(status === 'waiting' || (status === 'running' && reason === REASONS.memory && !spareRunning)).toBe(true);
        if (reason === REASONS.age)
          expect(active.findIndex((entry) => entry.taskId === taskId)).toBeGreaterThanOrEqual(threshold);
      }
    }),
  );
});

describe('the rules that spare running tasks', () => {
  const nowMs = 100 * DAY_MS;
  const FRAMEWORKS = ['vllm', 'sglang'];
  const maybe = (...values) => fc.constantFrom(undefined, ...values);
  const rows = fc.array(
    fc.record({
      status: fc.constantFrom('waiting', 'running'),
      framework: maybe(...FRAMEWORKS),
      taskType: maybe('chat'),
      modelType: maybe('a', 'b'),
      lastModifiedMs: maybe(1, nowMs),
    }),
    { maxLength: 12 },
  );
  const surveyOf = (fields, { threshold = 0, blocks = [] }) => ({
    ...{ nowMs, blocks, policy: { recentModelDays: 7 }, accounts: [{ index: 1, threshold, listingErrors: [] }] },
    tasks: fields.map((own, at) => task(String(at + 1), `m${at}`, { ...own, accountIndex: 1, hub: 'modelscope' })),
  });
  const factsOf = ({ tasks }) => new Map(tasks.map((own) => [modelKey(own), own]));
  const stoppedOf = ({ tasks }, { candidates }) => candidates.map(({ taskId }) => tasks[taskId - 1]);

  test('age stops only waiting tasks past the threshold whose model is known to be old', () => {
    fc.assert(
      fc.property(rows, fc.nat(8), (fields, threshold) => {
        const survey = surveyOf(fields, { threshold });
        const stopped = stoppedOf(survey, applyAgeRule(survey, rankQueues(survey, []), factsOf(survey)));
        expect(stopped).toEqual(
          survey.tasks.slice(threshold).filter((own) => own.status === 'waiting' && own.lastModifiedMs === 1),
        );
      }),
    );
  });

  test('architecture stops only waiting tasks for which every framework they may have is blocked', () => {
    const block = fc.record({ framework: fc.constantFrom(...FRAMEWORKS), modelType: fc.constantFrom('a', 'b') });
    fc.assert(
      fc.property(rows, fc.array(block, { maxLength: 4 }), fc.subarray(FRAMEWORKS), (fields, blocked, offered) => {
        const blocks = blocked.map(({ framework, modelType }) => ({
          ...{ targetGpu: 'MetaX_c-500', framework, taskType: 'chat' },
          architectureSignature: `model_type:${modelType}`,
        }));
        const survey = surveyOf(fields, { blocks });
        const facts = { profiles: factsOf(survey), catalogs: new Map([['metax_c-500|chat', offered]]) };
        const isDoomed = ({ status, taskType, framework, modelType }) => {
          const possible = framework ? [framework] : offered;
          const isBlocked = (name) => blocked.some((one) => one.framework === name && one.modelType === modelType);
          return status === 'waiting' && taskType && possible.length > 0 && possible.every(isBlocked);
        };
        expect(stoppedOf(survey, applyArchitectureRule(survey, facts))).toEqual(survey.tasks.filter(isDoomed));
      }),
    );
  });
});
