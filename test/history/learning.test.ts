import fc from 'fast-check';
import { reviseBlocks } from '../../src/domain/history/learning';

const DAY = 86_400_000;
const NOW = Date.parse('2026-03-15T00:00:00Z');
const iso = (days) => new Date(NOW + days * DAY).toISOString();
const target = { targetGpu: 'MetaX_c-500', framework: 'vllm', taskType: 'text-generation' };
const profile = { modelType: 'foo', architectures: ['FooForCausalLM'] };

const pass = (changes = {}) => ({ ...target, taskId: '99', modelId: 'acme/good', profile, timeMs: NOW, ...changes });
const failure = (name, changes = {}) => ({
  ...pass({ taskId: name, modelId: `acme/${name}` }),
  refusal: { kind: 'architectures', names: ['FooForCausalLM'] },
  readAtMs: NOW,
  ...changes,
});
const both = (changes = {}) => [failure('a', changes), failure('b', changes)];
const revise = (lessons) =>
  reviseBlocks({
    blocks: [],
    failures: both(),
    passes: [],
    minModels: 2,
    lifetimeMs: 30 * DAY,
    nowMs: NOW,
    ...lessons,
  });
const signatures = (lessons) => revise(lessons).learned.map((block) => block.architectureSignature);
const [block] = revise({}).learned;
const NO_CHANGES = { learned: [], renewed: [], lifted: [], expired: [] };

test('two models refused for one architecture make a block with its evidence and an expiry', () => {
  expect(block).toMatchObject({
    ...target,
    architectureSignature: 'architectures:fooforcausallm',
    matchType: 'architectures',
    evidenceCount: 2,
    expiresAt: iso(30),
    evidence: [{ modelId: 'acme/a' }, { modelId: 'acme/b' }],
  });
});

test.each([
  ['one model failing twice', { failures: [failure('a'), failure('A')] }],
  ['fewer models than minModels', { minModels: 3 }],
  ['failures on two GPUs', { failures: [failure('a'), failure('b', { targetGpu: 'Biren_166m' })] }],
  ['failures of two frameworks', { failures: [failure('a'), failure('b', { framework: 'sglang' })] }],
  ['failures of two task types', { failures: [failure('a'), failure('b', { taskType: 'asr' })] }],
  ["a name that is not the model's own", { failures: both({ profile: { architectures: ['BarModel'] } }) }],
  ['models whose architecture is unknown', { failures: both({ profile: undefined }) }],
  ['logs read a lifetime ago', { failures: both({ readAtMs: NOW - 30 * DAY }) }],
  ['failures beside a pass', { passes: [pass({ timeMs: NOW - 9 * DAY, targetGpu: 'metax_C-500' })] }],
  ['failures beside a pass that could not be looked up', { passes: [pass({ profile: undefined })] }],
])('nothing is learned from %s', (_, lessons) => expect(revise(lessons)).toEqual(NO_CHANGES));

test.each([
  { targetGpu: 'Biren_166m' },
  { framework: 'sglang' },
  { taskType: 'asr' },
  { profile: { modelType: 'bar' } },
])('a pass with %j does not stand in the way', (changes) =>
  expect(revise({ passes: [pass(changes)] }).learned).toHaveLength(1),
);

test('an unknown model type blocks the type, and an unknown config class only the architecture', () => {
  expect(signatures({ failures: both({ refusal: { kind: 'model_type', names: ['foo'] } }) })).toEqual([
    'model_type:foo',
  ]);
  expect(signatures({ failures: both({ refusal: { kind: 'config_class', names: ['FooConfig'] } }) })).toEqual([
    'architectures:fooforcausallm',
  ]);
  expect(signatures({ failures: both({ refusal: { kind: 'config_class', names: ['FoConfig'] } }) })).toEqual([]);
});

test('two wordings of one refusal add up', () => {
  const failures = [failure('a'), failure('b', { refusal: { kind: 'model_type', names: ['foo'] } })];
  expect(signatures({ failures })).toEqual(['architectures:fooforcausallm']);
});

test('a later pass lifts the block and is named in it', () => {
  expect(revise({ blocks: [block], passes: [pass()] })).toMatchObject({
    ...NO_CHANGES,
    lifted: [{ state: 'lifted', liftedBy: '99' }],
  });
});

test('new evidence renews a block, and the same evidence does not', () => {
  const later = { blocks: [block], nowMs: NOW + 5 * DAY };
  expect(revise(later)).toEqual(NO_CHANGES);
  expect(revise({ ...later, failures: [...both(), failure('c', { readAtMs: later.nowMs })] }).renewed).toMatchObject([
    { evidenceCount: 3, expiresAt: iso(35), createdAt: iso(0) },
  ]);
});

test('a block expires, and its old evidence does not bring it back', () => {
  expect(revise({ blocks: [block], nowMs: NOW + 30 * DAY })).toMatchObject({
    ...NO_CHANGES,
    expired: [{ state: 'expired' }],
  });
});

test('a removed block returns only on enough new evidence', () => {
  const removed = { blocks: [{ ...block, state: 'removed', endedAt: iso(1) }], nowMs: NOW + 2 * DAY };
  const fresh = (name) => failure(name, { readAtMs: removed.nowMs });
  expect(revise({ ...removed, failures: [...both(), fresh('c')] })).toEqual(NO_CHANGES);
  expect(revise({ ...removed, failures: [fresh('c'), fresh('d')] }).learned).toHaveLength(1);
});

test("a person's block is left as it is, until a pass that is later than it", () => {
  const blocks = [{ ...block, source: 'manual', expiresAt: null }];
  expect(revise({ blocks })).toEqual(NO_CHANGES);
  expect(revise({ blocks, passes: [pass({ timeMs: NOW - DAY })] })).toEqual(NO_CHANGES);
  expect(revise({ blocks, passes: [pass({ timeMs: NOW + DAY })] }).lifted).toHaveLength(1);
});

test('a GPU is blocked exactly when enough models failed on it and none passed, and learning again changes nothing', () => {
  const trial = fc.record({ name: fc.constantFrom('a', 'b', 'c', 'd'), targetGpu: fc.constantFrom('x', 'y', 'z') });
  fc.assert(
    fc.property(
      fc.array(trial),
      fc.array(trial, { maxLength: 2 }),
      fc.integer({ min: 1, max: 3 }),
      (failed, passed, minModels) => {
        const lessons = { failures: failed.map((it) => failure(it.name, it)), passes: passed.map(pass), minModels };
        const modelsOn = (trials, gpu) =>
          new Set(trials.filter((it) => it.targetGpu === gpu).map((it) => it.name)).size;
        const { learned } = revise(lessons);
        expect(learned.map((it) => it.targetGpu).sort()).toEqual(
          ['x', 'y', 'z'].filter((gpu) => modelsOn(failed, gpu) >= minModels && modelsOn(passed, gpu) === 0),
        );
        expect(revise({ ...lessons, blocks: learned })).toEqual(NO_CHANGES);
      },
    ),
    { seed: 1 },
  );
});
