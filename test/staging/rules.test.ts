import { posix, win32 } from 'node:path';
import fc from 'fast-check';
import { GIB } from '../../src/domain/numbers';
import { pathMatcher } from '../../src/domain/patterns';
import { canonicalJson } from '../../src/domain/staging/canonical-json';
import { generateProfile } from '../../src/domain/staging/generated-profile';
import { isSafePath } from '../../src/domain/staging/paths';
import { checkSuppliedProfile, profileSchema, profilesFileSchema } from '../../src/domain/staging/profile';
import { overallProgress, unstaged, withinPayload } from '../../src/domain/staging/report';
import { selectFiles } from '../../src/domain/staging/selection';
import { stagingSettingsSchema } from '../../src/domain/staging/settings';
import { gapsIn, withSpan } from '../../src/domain/staging/spans';
import { curatedProfile, sha256 } from './support';

fc.configureGlobal({ seed: 3, numRuns: 300 });
const textOf = (...units) => fc.string({ unit: fc.constantFrom(...units), maxLength: 8 });

describe('allow patterns', () => {
  test.each([
    ['*.safetensors', 'original/a.safetensors', true],
    ['config.json', 'x/config.json', false],
    ['**/*.json', 'config.json', false],
    ['tokenizer*', 'tokenizer/model.bin', true],
    ['processor*', 'processor_x.py', true],
    ['*.JSON', 'a.json', false],
    ['?a', '.a', true],
    ['onnx/', 'onnx/a/b', true],
    ['onnx\\a', 'onnx/a', true],
    ['m-[0-2].gguf', 'm-1.gguf', true],
    ['m-[!0-2].gguf', 'm-1.gguf', false],
    ['[]a]', ']', true],
    ['[a-]', '-', true],
    ['[^a]', 'b', false],
    ['[z-a]', 'm', false],
    ['a[', 'a[', true],
    ['{a,b}', 'a', false],
    ['模?', '模😀', true],
  ])('%s against %s is %s', (pattern, path, expected) => {
    expect(pathMatcher([pattern])(path)).toBe(expected);
  });

  test('stars and question marks agree with a regular expression', () => {
    fc.assert(
      fc.property(textOf('a', 'b', '*', '?'), textOf('a', 'b', '/'), (pattern, path) => {
        const expression = new RegExp(`^${pattern.replaceAll('*', '.*').replaceAll('?', '.')}$`);
        expect(pathMatcher([pattern])(path)).toBe(expression.test(path));
      }),
    );
  });

  test('a pattern of many stars ends', () => {
    expect(pathMatcher([`${'*a'.repeat(200)}b`])('a'.repeat(1000))).toBe(false);
  });
});

test('spans and their gaps agree with a set of bytes', () => {
  const span = fc.tuple(fc.nat(40), fc.nat(10)).map(([start, length]) => [start, start + length]);
  const bytesOf = (spans) =>
    spans.flatMap(([start, end]) => Array.from({ length: end - start }, (_, at) => start + at));
  fc.assert(
    fc.property(fc.array(span), span, (added, asked) => {
      const spans = added.reduce((all, next) => withSpan(all, next), []);
      const covered = new Set(bytesOf(added));
      expect(bytesOf(spans)).toEqual([...covered].sort((a, b) => a - b));
      expect(spans.every(([start], at) => at === 0 || start > spans[at - 1][1])).toBe(true);
      expect(bytesOf(gapsIn(asked, spans))).toEqual(bytesOf([asked]).filter((byte) => !covered.has(byte)));
    }),
  );
});

test('a safe path stays inside its folder on any system', () => {
  fc.assert(
    fc.property(textOf('a', '.', '..', '/', '\\', 'C:', '\0'), (path) => {
      const staysInside =
        posix.resolve('/in', path).startsWith('/in/') && win32.resolve('D:\\in', path).startsWith('D:\\in\\');
      expect(!isSafePath(path) || staysInside).toBe(true);
    }),
  );
  expect(['a/b.json', '..a', '模型 1.gguf'].every(isSafePath)).toBe(true);
});

describe('selecting files', () => {
  const listingOf = (paths) => paths.map((path) => ({ path, sizeBytes: path.includes('small') ? 1 : 1000 }));
  const select = (paths, choice = {}, indexed) =>
    selectFiles(listingOf(paths), { include: [], exclude: [], ...choice }, indexed);
  const taken = (...args) => select(...args).files.map(({ path }) => path);
  const INDEX = 'model.safetensors.index.json';
  const GGUFS = [
    'Q8_0/m-Q8_0-00001-of-00002.gguf',
    'Q8_0/m-Q8_0-00002-of-00002.gguf',
    'm-BF16.gguf',
    'm-F16.gguf',
    'm-Q4_K.gguf',
    'm-Q4_K_M.gguf',
    'mmproj-BF16.gguf',
    'mmproj-F16.gguf',
  ];

  test('takes the allowlist without code or pickles', () => {
    const others = [
      'README.md',
      'processor_x.py',
      'tokenizer/model.bin',
      'pytorch_model.bin',
      'vocab.pkl',
      'x/config.json',
    ];
    const wanted = ['config.json', 'model.safetensors', 'spiece.model', 'tokenizer.json'];
    expect(taken([...others, ...wanted])).toEqual(wanted);
  });

  test('takes one copy of the weights, and components in folders', () => {
    const copies = [
      'consolidated.safetensors',
      'model.fp16.safetensors',
      'original/small.safetensors',
      'original/tokenizer.model',
      'again/model.safetensors',
    ];
    expect(taken([...copies, 'model.safetensors', 'dense/small.safetensors'])).toEqual([
      'dense/small.safetensors',
      'model.safetensors',
    ]);
    expect(taken(['consolidated.safetensors'])).toEqual(['consolidated.safetensors']);
  });

  test('an index decides which shards count, unless it names none of them', () => {
    const paths = ['a.safetensors', 'b.safetensors', INDEX];
    expect(taken(paths, {}, ['a.safetensors'])).toEqual(['a.safetensors', INDEX]);
    expect(taken(paths, {}, ['old.safetensors'])).toEqual(paths);
    expect(() => taken(paths, {}, ['a.safetensors', 'c.safetensors'])).toThrow(/incomplete.*c\.safetensors/);
  });

  test('code comes when it is included by name, and not through an open pattern', () => {
    const paths = ['README.md', 'model.safetensors', 'modeling.py'];
    expect(taken(paths, { include: ['*.py'] })).toEqual(['model.safetensors', 'modeling.py']);
    expect(taken(paths, { include: ['*'] })).toEqual(['README.md', 'model.safetensors']);
    expect(select(paths, { include: ['*', 'x'] }).warnings).toEqual([
      expect.stringContaining('modeling.py'),
      expect.stringContaining('no file'),
    ]);
  });

  test('a repository of pickles has no weights until they are included', () => {
    const paths = ['config.json', 'pytorch_model-1.bin', 'pytorch_model.bin.index.json'];
    expect(() => taken(paths)).toThrow(/no weights.*pytorch_model-1\.bin/);
    expect(taken(paths, { include: ['*.bin'] })).toEqual(paths);
  });

  test('excluding one form of the weights takes the other, and excluding all makes a subset', () => {
    const paths = ['config.json', 'consolidated.safetensors', 'model.safetensors'];
    expect(select(paths, { exclude: ['model*'] })).toMatchObject({
      files: listingOf(paths.slice(0, 2)),
      isLoadable: true,
    });
    expect(select(paths, { exclude: ['*.safetensors'] })).toMatchObject({
      files: listingOf(['config.json']),
      isLoadable: false,
    });
  });

  test.each([
    [{ gguf: 'q4_k' }, ['m-Q4_K.gguf']],
    [{ gguf: 'F16' }, ['m-F16.gguf']],
    [{ gguf: 'Q8_0' }, GGUFS.slice(0, 2)],
    [{ gguf: 'm-Q8_0-00002-of-00002.gguf' }, GGUFS.slice(0, 2)],
    [{ include: ['*Q8_0-00001*'] }, GGUFS.slice(0, 2)],
  ])('%j takes every part of that GGUF and one projector', (choice, expected) => {
    expect(taken([...GGUFS, 'model.safetensors'], choice)).toEqual([...expected, 'mmproj-F16.gguf']);
  });

  test('a GGUF that is not named, not there or not whole is refused with the options', () => {
    expect(() => taken(GGUFS)).toThrow(/--gguf.*m-Q4_K_M\.gguf/);
    expect(() => taken(GGUFS, { gguf: 'Q2' })).toThrow(/named Q2; it has .*m-F16/);
    expect(() => taken(GGUFS.slice(1), { gguf: 'Q8_0' })).toThrow(/no complete GGUF/);
    expect(taken(['only.gguf'])).toEqual(['only.gguf']);
  });

  test('whatever the listing and its order, nothing excluded and no code is taken', () => {
    const others = ['a.py', 'tokenizer.py', 'vocab.bin', 'x/a.safetensors', 'config.json', 'vocab.txt', 'a.pt'];
    fc.assert(
      fc.property(
        fc.shuffledSubarray(others),
        fc.subarray(['*', 'x/', 'v*']),
        fc.subarray(['*.txt', 'x/*']),
        (paths, include, exclude) => {
          const files = taken([...paths, 'model.safetensors'], { include, exclude });
          expect(files.filter(pathMatcher([...exclude, '*.py', '*.bin', '*.pt']))).toEqual([]);
          expect(files).toEqual(taken(['model.safetensors', ...[...paths].sort()], { include, exclude }));
        },
      ),
    );
  });
});

describe('profiles', () => {
  const listing = [{ path: 'model.safetensors', sizeBytes: 25 * GIB }];
  const generate = (config) =>
    generateProfile(
      { repository: 'acme/demo', revision: 'a'.repeat(40), config, listing, selection: { files: listing } },
      sha256,
    );

  test('a generated id is the one that the Python program computes', () => {
    const profile = generate({
      architectures: ['MuseGlimmerForConditionalGeneration'],
      text_config: { max_position_embeddings: 131072 },
    });
    expect(profile.id).toBe('hf-9ba9493861451aec25c64902057d170e12662f41f3c0ba4cda630677f9de4377');
    expect(canonicalJson(profile)).toContain('"estimated_vram_gb":35.0,');
  });

  test('any config gives a profile that reads back the same', () => {
    const keys = ['architectures', 'dtype', 'max_position_embeddings', 'text_config', 'quantization_config'];
    fc.assert(
      fc.property(fc.oneof(fc.jsonValue(), fc.dictionary(fc.constantFrom(...keys), fc.jsonValue())), (config) => {
        const profile = generate(config);
        expect(profileSchema.parse(JSON.parse(canonicalJson(profile)))).toEqual(profile);
      }),
    );
  });

  test('JSON is written sorted, compact and in ASCII', () => {
    expect(canonicalJson({ b: ['é😀'], a: { d: null, c: undefined } })).toBe(
      '{"a":{"d":null},"b":["\\u00e9\\ud83d\\ude00"]}',
    );
  });

  test.each([
    [{ trust_remote_code: true }, /remote code/],
    [{ revision: 'main' }, /40 hex/],
    [{ id: '../x' }, /lower-case/],
    [{ source: 'generated' }, /profile_digest/],
    [{ backend_options: { model_filename: '../m.gguf' } }, /without a folder/],
    [{ backend_options: { tokenizer_repository: 'a/b' } }, /together/],
  ])('a profile with %j is refused', (fields, message) => {
    expect(() => profileSchema.parse(curatedProfile(fields))).toThrow(message);
  });

  test('a list of profiles is not empty and repeats no id', () => {
    expect(() => profilesFileSchema.parse({ profiles: [] })).toThrow(/at least one/);
    expect(() => profilesFileSchema.parse({ profiles: [curatedProfile(), curatedProfile()] })).toThrow(/same id/);
  });

  test('a supplied profile must agree with its reference', () => {
    const profile = profileSchema.parse(curatedProfile());
    const check = (reference, context) => () => checkSuppliedProfile(reference, profile, { curated: [], ...context });
    expect(check('demo', { curated: [profile] })).not.toThrow();
    expect(check('acme/demo@v1', { named: { repository: 'acme/demo', revision: 'v1' } })).not.toThrow();
    expect(check('demo', { curated: [{ ...profile, max_images: 2 }] })).toThrow(/differs from the curated/);
    expect(check('other')).toThrow(/another id/);
    expect(check('acme/x', { named: { repository: 'acme/x' } })).toThrow(/another repository/);
    expect(check('acme/demo@b', { named: { repository: 'acme/demo', revision: 'b'.repeat(40) } })).toThrow(
      /another revision/,
    );
  });
});

test('connections may grow unless their number is set', () => {
  expect(stagingSettingsSchema.parse({})).toMatchObject({ connections: 16, maxConnections: 64 });
  expect(stagingSettingsSchema.parse({ connections: 4 })).toMatchObject({ connections: 4, maxConnections: 4 });
  expect(stagingSettingsSchema.parse({ maxConnections: 8 })).toMatchObject({ connections: 8, maxConnections: 8 });
});

test('the progress of several downloads is added up', () => {
  const download = { stage: 'download', done: 10, total: 50, ratePerSecond: 4 };
  expect(overallProgress([{ stage: 'metadata' }, download, download])).toMatchObject({
    done: 20,
    total: 100,
    secondsLeft: 10,
  });
});

test('the file lists of a dry run are cut to fit a payload', () => {
  const files = Array.from({ length: 5000 }, (_, at) => ({ path: `${'x'.repeat(100)}${at}`, sizeBytes: at }));
  const results = withinPayload(Array.from({ length: 20 }, () => ({ ...unstaged('a/b'), files })));
  expect(results).toHaveLength(20);
  expect(results[0].files.slice(0, 1000)).toEqual(files.slice(0, 1000));
  expect(results[19]).toMatchObject({ files: [], warnings: [expect.stringContaining('only 0 files')] });
  expect(JSON.stringify(results).length).toBeLessThan(200_000);
});
