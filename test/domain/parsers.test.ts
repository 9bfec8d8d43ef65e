import fc from 'fast-check';
import { blocksFileSchema } from '../../src/domain/blocks';
import { durationMs, durationSchema } from '../../src/domain/duration';
import { formatModelReference, parseModelReference } from '../../src/domain/model-reference';
import { roundHalfEven } from '../../src/domain/numbers';
import { compareTaskIds, parseTaskId } from '../../src/domain/task-id';
import { ggufSets } from '../../src/domain/weights';

fc.configureGlobal({ seed: 1, numRuns: 300 });

describe('a model reference', () => {
  test.each([
    [' Qwen/Qwen3-8B ', 'ms:Qwen/Qwen3-8B'],
    ['HF:Qwen/Qwen3-8B@refs/pr/1', 'hf:Qwen/Qwen3-8B@refs/pr/1'],
    ['https://huggingface.co/Qwen/Qwen3-8B?library=transformers', 'hf:Qwen/Qwen3-8B'],
    ['huggingface.co/Qwen/Qwen3-8B/tree/v1.0/folder', 'hf:Qwen/Qwen3-8B@v1.0'],
    ['https://www.modelscope.cn/models/Qwen/Qwen3-8B/files', 'ms:Qwen/Qwen3-8B'],
  ])('%j is %s', (text, canonical) => {
    expect(formatModelReference(parseModelReference(text, 'modelscope'))).toBe(canonical);
  });

  test.each([
    'Qwen3-8B',
    'a/b/c',
    '../b',
    'a/b@',
    'a/b@../c',
    'a/b c',
    'https://huggingface.co/datasets/a/b',
    'https://example.org/a/b',
  ])('%j is refused', (text) =>
    expect(() => parseModelReference(text, 'modelscope')).toThrow('is not a model reference'),
  );

  test('is either refused, or safe in a path and the same when written and read again', () => {
    const piece = fc.constantFrom(
      'hf:',
      'a',
      'B1',
      'a/b',
      '/',
      '.',
      '..',
      '-',
      '@',
      '%2F',
      '?',
      '#',
      ' ',
      '\\',
      'hf.co/',
      '/tree/',
    );
    const read = (text) => {
      try {
        return parseModelReference(text, 'modelscope');
      } catch (error) {
        return expect(error.name).toBe('InvalidInput');
      }
    };
    fc.assert(
      fc.property(fc.array(piece, { maxLength: 6 }), (pieces) => {
        const reference = read(pieces.join(''));
        fc.pre(reference !== undefined);
        expect(reference.repository.split('/').map(encodeURIComponent).join('/')).toBe(reference.repository);
        expect(formatModelReference(reference)).not.toContain('..');
        expect(read(formatModelReference(reference))).toEqual(reference);
      }),
    );
  });
});

test('task ids keep every digit, and sort as the numbers that they are', () => {
  const id = fc.bigInt({ min: 1n, max: 2n ** 63n });
  fc.assert(
    fc.property(id, id, (left, right) => {
      expect(parseTaskId(` 0${left} `)).toBe(String(left));
      expect(Math.sign(compareTaskIds(String(left), String(right)))).toBe(Math.sign(Number(left - right)));
    }),
  );
  expect([0, -1, 1.5, 2 ** 53, '', '1e3', null, true].map(parseTaskId).filter(Boolean)).toEqual([]);
});

test('durations need a unit', () => {
  expect(['500ms', '30s', '1.5m', '1h', '7d'].map(durationMs)).toEqual([500, 30_000, 90_000, 3_600_000, 604_800_000]);
  expect([30, '30', '-1s', '1w'].filter((text) => durationSchema.safeParse(text).success)).toEqual([]);
});

test('an exact tie rounds to even, and a value that only looks like one does not', () => {
  const rounded = [
    [30.0625, 3],
    [30.1875, 3],
    [100.625, 2],
    [2.675, 2],
    [2.5, 0],
  ].map(([value, decimals]) => roundHalfEven(value, decimals));
  expect(rounded).toEqual([30.062, 30.188, 100.62, 2.67, 2]);
});

test('GGUF parts make one model; projectors, importance matrices and broken sets make none', () => {
  const paths = [
    'Q8/m-00002-of-00002.gguf',
    'Q8/m-00001-of-00002.gguf',
    'm-Q4.gguf',
    'x-00001-of-00002.gguf',
    'mmproj-F16.gguf',
    'm.imatrix.gguf',
  ];
  expect(ggufSets(paths.map((path) => ({ path }))).map(({ files }) => files.map(({ path }) => path))).toEqual([
    ['Q8/m-00001-of-00002.gguf', 'Q8/m-00002-of-00002.gguf'],
    ['m-Q4.gguf'],
  ]);
});

test('a block’s expiry may be written with a space or a bare offset, but not without its zone', () => {
  const block = { targetGpu: 'g', framework: 'f', taskType: 't', architectureSignature: 's' };
  const read = (expiresAt) => blocksFileSchema.safeParse([{ ...block, expiresAt }]).data?.[0].expiresAt;
  expect(read('2027-03-01 08:00:00+0800')).toBe('2027-03-01T08:00:00+08:00');
  expect(read('2027-03-01 08:00:00')).toBeUndefined();
});
