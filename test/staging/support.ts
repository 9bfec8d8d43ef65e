import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { MARKER_NAME } from '../../src/domain/staging/paths';

export const KIB = 1024;
export const MODEL = 'acme/demo';
export const WEIGHTS = 'model.safetensors';
export const STAGING = { minFreeGiB: 0, attempts: 3 };
export const CONFIG = {
  path: 'config.json',
  content: JSON.stringify({ architectures: ['Qwen3ForCausalLM'], max_position_embeddings: 40960 }),
};

export const sha256 = (data) => createHash('sha256').update(data).digest('hex');
export const rootOf = (world) => join(world.folder, '.modelyard', 'volume');
export const readJson = (...path) => JSON.parse(readFileSync(join(...path), 'utf8'));

export function put(path, content) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, typeof content === 'string' || Buffer.isBuffer(content) ? content : JSON.stringify(content));
}

export const filesIn = (folder) =>
  existsSync(folder)
    ? readdirSync(folder, { recursive: true, encoding: 'utf8' })
        .filter((path) => statSync(join(folder, path), { throwIfNoEntry: false })?.isFile())
        .sort()
    : [];

export const partialsIn = (world) => filesIn(join(rootOf(world), 'llm_models', '.modelyard-partial'));

/** How many bytes the journals of all partial files call finished. */
export const journalledBytes = (world) =>
  partialsIn(world)
    .filter((path) => path.endsWith('.spans'))
    .map((path) => readFileSync(join(rootOf(world), 'llm_models', '.modelyard-partial', path), 'utf8'))
    .flatMap((text) => JSON.parse(text.split('\n')[0]))
    .reduce((total, [start, end]) => total + end - start, 0);

/** A model with a config and, unless `files` are given, one file of weights. */
export function addModel(world, { repository = MODEL, sizeBytes = 1024 * KIB, ...options } = {}) {
  const files = options.files ?? [CONFIG, { path: WEIGHTS, sizeBytes }];
  const added = world.hubs.addModel({ repository, ...options, files });
  const folder = join(rootOf(world), 'llm_models', `repo-${sha256(repository)}`, added.commit);
  return { ...added, repository, folder, paths: files.map(({ path }) => path), markerPath: join(folder, MARKER_NAME) };
}

export function shardFiles(count, sizeBytes = 256 * KIB) {
  const paths = Array.from({ length: count }, (_, at) => `model-0000${at + 1}-of-0000${count}.safetensors`);
  const index = { weight_map: Object.fromEntries(paths.map((path, at) => [`layer.${at}`, path])) };
  const indexFile = { path: 'model.safetensors.index.json', content: JSON.stringify(index) };
  return [CONFIG, indexFile, ...paths.map((path) => ({ path, sizeBytes }))];
}

export const stage = async (yard, input = {}) =>
  (await yard.run('stageModels', { models: [MODEL], ...input })).results[0];

/** Exactly these files, with the hub's bytes, under a marker that lists them and was written after them. */
export function expectStaged(world, model, paths = model.paths) {
  expect(filesIn(model.folder)).toEqual([MARKER_NAME, ...paths].sort());
  expect(readJson(model.markerPath).files.map(({ path }) => path)).toEqual([...paths].sort());
  for (const path of paths) {
    expect(sha256(readFileSync(join(model.folder, path)))).toBe(sha256(model.contentOf(path)));
    expect(statSync(join(model.folder, path)).mtimeMs).toBeLessThanOrEqual(statSync(model.markerPath).mtimeMs);
  }
  expect(partialsIn(world)).toEqual([]);
}

/** A fault's answer: the real reply, with its bytes passed through `change`. */
export const withBody = (change) => async (serve) => {
  const reply = await serve();
  const bytes = await buffer(reply.body);
  return {
    ...reply,
    body: (async function* () {
      yield* change(bytes);
    })(),
  };
};

export const cutAfter = (count) =>
  withBody(function* (bytes) {
    yield bytes.subarray(0, count);
    if (bytes.length > count) throw new Error('cut');
  });

export const flipByte = withBody(function* (bytes) {
  bytes[bytes.length >> 1] ^= 1;
  yield bytes;
});

/** Sends half of a reply, and the rest only after `release`, passed through `change`. */
export function holdHalfway(change = (rest) => rest) {
  let release;
  const released = new Promise((resolve) => (release = resolve));
  const answer = withBody(async function* (bytes) {
    yield bytes.subarray(0, bytes.length / 2);
    await released;
    yield change(bytes.subarray(bytes.length / 2));
  });
  return { answer, release };
}

export const rangesAsked = (server) =>
  server.requests.flatMap(({ headers }) => (headers.range ? [headers.range.slice(6).split('-').map(Number)] : []));

export const allRequests = ({ hubs }) => [hubs.huggingface, hubs.modelscope, hubs.storage].flatMap((s) => s.requests);

export const curatedProfile = (fields) => ({
  id: 'demo',
  repository: MODEL,
  revision: 'a'.repeat(40),
  dtype: 'bfloat16',
  modalities: ['text'],
  estimated_vram_gb: 10,
  max_context_tokens: 4096,
  max_images: 1,
  max_video_frames: 1,
  max_file_bytes: 1,
  max_file_characters: 1,
  ...fields,
});
