import fc from 'fast-check';
import { applyAgeRule, rankQueues } from '../../src/domain/cleanup/age-rule';
import { REASONS } from '../../src/domain/cleanup/candidate';
import { judgeMemory } from '../../src/domain/cleanup/memory-rule';
import { recheckPhase } from '../../src/domain/cleanup/recheck';
import { cleanupSettingsSchema } from '../../src/domain/cleanup/settings';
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
