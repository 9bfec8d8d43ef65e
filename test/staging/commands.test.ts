import { closeSync, existsSync, openSync, rmSync, statSync, utimesSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { list, prune } from '../../src/cli/staging/volume';
import { MIB } from '../../src/domain/numbers';
import { callCommand, runCli, sharedTemporal, startCli } from '../support/cli';
import { eventually } from '../support/eventually';
import { createWorld } from '../support/world';
import {
  addModel,
  CONFIG,
  curatedProfile,
  expectStaged,
  filesIn,
  holdHalfway,
  journalledBytes,
  KIB,
  MODEL,
  partialsIn,
  put,
  rootOf,
  shardFiles,
  STAGING,
  WEIGHTS,
} from './support';

/** With no platform token, which staging does not need. */
async function newWorld(staging = {}) {
  const world = await createWorld({ staging: { ...STAGING, ...staging } });
  delete world.env.TOKEN_1;
  return world;
}

test('stage finishes the good model and exits 1, and volume lists, verifies and repairs it', async () => {
  const world = await newWorld();
  const model = addModel(world, { files: shardFiles(2) });
  const staged = await runCli(world, ['stage', MODEL, 'acme/missing', '--json']);
  expect(staged).toMatchObject({
    code: 1,
    json: { results: [{ path: model.folder }, { error: expect.stringContaining('not found') }] },
  });
  expect((await callCommand(world, list)).text()).toMatch(/acme\/demo +\w{12} +staged +4 /);

  const [rotten, lost] = model.paths.slice(2).map((path) => join(model.folder, path));
  const { atime, mtime } = statSync(rotten);
  const fd = openSync(rotten, 'r+');
  writeSync(fd, 'rot', 100);
  closeSync(fd);
  utimesSync(rotten, atime, mtime);
  rmSync(lost);
  const problems = [{ problem: 'wrong' }, { problem: 'missing' }];
  expect(await runCli(world, ['volume', 'verify', '--json'])).toMatchObject({
    code: 1,
    json: { snapshots: [{ state: 'damaged', problems }] },
  });
  expect(await runCli(world, ['volume', 'verify', '--repair'])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('repaired'),
  });
  expectStaged(world, model);
});

test("verify checks a snapshot of the Python program against the hub, and its profile's tokenizer repository", async () => {
  const world = await newWorld({ profiles: 'profiles.json' });
  const tokenizerOf = (content) => ({ path: 'tokenizer.json', content });
  const model = addModel(world, { files: [CONFIG, { path: WEIGHTS, sizeBytes: MIB }, tokenizerOf('"own"')] });
  const base = addModel(world, { repository: 'acme/base', files: [tokenizerOf('"borrowed"')] });
  const backend_options = { tokenizer_repository: 'acme/base', tokenizer_revision: base.commit };
  put(join(world.folder, 'profiles.json'), { profiles: [curatedProfile({ revision: model.commit, backend_options })] });
  put(join(model.folder, 'config.json'), CONFIG.content);
  put(join(model.folder, 'tokenizer.json'), '"borrowed"');
  put(join(model.folder, WEIGHTS), Buffer.alloc(MIB));
  put(model.markerPath, { repository: MODEL, revision: model.commit, profile_id: 'demo' });
  // The repair must still know what to do after an attempt that fails.
  world.hubs.storage.addFault({ times: 3, answer: { status: 500 } });
  const { json } = await runCli(world, ['volume', 'verify', '--repair', '--json']);
  expect(json.snapshots).toMatchObject([{ state: 'repaired', problems: [{ path: WEIGHTS, problem: 'wrong' }] }]);
  expectStaged(world, { ...model, contentOf: (path) => (path === 'tokenizer.json' ? base : model).contentOf(path) });
});

test('prune spares an unmarked snapshot that is claimed from a host with the volume at another path', async () => {
  const world = await newWorld();
  const model = addModel(world);
  put(join(model.folder, WEIGHTS), 'half');
  const claim = { snapshot: model.folder.replace(rootOf(world), '/mnt/models'), remainingBytes: 0 };
  put(join(rootOf(world), 'llm_models', '.modelyard-partial', 'elsewhere-1-1-a', 'claim.json'), claim);
  expect((await callCommand(world, prune, [], { execute: true })).text()).toContain('Nothing to prune');
});

test('bad usage exits 2 and names the cause', async () => {
  const world = await newWorld();
  put(join(world.folder, 'profiles.json'), { profiles: [{ id: 'x' }] });
  const cases = [
    [['stage', MODEL, '--layout', 'flat'], /--layout/],
    [['stage', 'x', '--profiles', 'profiles.json'], /profiles\.json: profiles\.0\.repository/],
    [['volume', 'verify', '--root', 'nowhere'], /not a folder/],
  ];
  for (const [args, message] of cases)
    expect(await runCli(world, args)).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
});

test('after a worker is killed halfway, another finishes with little fetched twice and no orphan', async () => {
  const world = await newWorld({ heartbeatTimeout: '3s', attempts: 8 });
  const sizeBytes = 192 * MIB;
  const model = addModel(world, { sizeBytes, downloadable: true });
  world.hubs.settings.bytesPerSecond = 4 * MIB;
  const worker = startCli(world, ['worker'], sharedTemporal);
  const command = startCli(world, ['stage', MODEL], sharedTemporal);
  await eventually(() => world.hubs.bytesServed(MODEL) > sizeBytes / 2);
  worker.child.kill('SIGKILL');
  expect(existsSync(model.markerPath)).toBe(false);

  world.hubs.settings.bytesPerSecond = undefined;
  const successor = startCli(world, ['worker'], sharedTemporal);
  expect(await command.ended).toMatchObject({ code: 0, stderr: expect.stringMatching(/download, .* of 192\.0 MiB/) });
  successor.child.kill('SIGKILL');
  expectStaged(world, model);
  expect(world.hubs.bytesServed(MODEL, WEIGHTS) - sizeBytes).toBeLessThanOrEqual(32 * MIB);
});

test('two installations on one folder both end correct', async () => {
  const [world, other] = [await newWorld(), await newWorld()];
  const [model] = [world, other].map((each) => addModel(each, { files: shardFiles(3, MIB) }));
  const held = holdHalfway();
  const commands = [world, other].map((each) => {
    each.hubs.storage.addFault({ answer: held.answer });
    return runCli(each, ['stage', MODEL, '--root', rootOf(world)]);
  });
  await eventually(() => [world, other].every(({ hubs }) => hubs.storage.requests.length >= 3));
  held.release();
  expect(await Promise.all(commands)).toMatchObject([{ code: 0 }, { code: 0 }]);
  expectStaged(world, model);
});

test('Ctrl-C keeps the partial data, which prune spares while it is in use and deletes only when told to', async () => {
  const world = await newWorld();
  const model = addModel(world);
  const kept = join(rootOf(world), 'llm_models', 'old', 'b'.repeat(40));
  put(join(kept, '.comfy-modal-llm-complete.json'), { repository: 'acme/old', revision: 'b'.repeat(40) });
  world.hubs.storage.addFault({ answer: holdHalfway().answer });
  const command = startCli(world, ['stage', MODEL]);
  await eventually(() => journalledBytes(world) === 512 * KIB && existsSync(model.folder));
  expect((await callCommand(world, prune, [], { execute: true })).text()).toContain('Nothing to prune');

  command.child.kill('SIGINT');
  expect(await command.ended).toMatchObject({ code: 1, stderr: expect.stringContaining('What was fetched is kept') });
  expect((await callCommand(world, prune)).text()).toMatch(/Would delete 2 folders, 512/);
  expect(journalledBytes(world)).toBe(512 * KIB);
  await runCli(world, ['volume', 'prune', '--execute']);
  expect([...partialsIn(world), ...filesIn(model.folder)]).toEqual([]);
  expect(filesIn(kept)).toHaveLength(1);
});
