import { createHash } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import { inspect } from 'node:util';
import fc from 'fast-check';
import { GIB } from '../../src/domain/numbers';
import { failureOf, repository, TOKEN, useHubs } from './setup';

const { sandbox, client } = useHubs();
const config = { path: 'config.json', content: '{"a":1}' };
const weights = { path: 'model.safetensors', sizeBytes: 1_500_000 };

describe.each([
  ['huggingface', 'HF_TOKEN'],
  ['modelscope', 'MODELSCOPE_API_TOKEN'],
])('%s, against the sandbox', (name, tokenVariable) => {
  async function start(model = {}, options = {}, token?) {
    const hubs = await sandbox(options);
    const added = hubs.addModel({ repository, files: [config, weights], ...model });
    return { hubs, server: hubs[name], hub: client(name, hubs[name].url, token), ...added };
  }

  it('serves every listed file with its listed size and digest, whatever its name', async () => {
    const oddNames = ['a b/c+d#e?f&g=%20.txt', '模型/权重 #1.bin'].map((path) => ({ path, sizeBytes: 70 }));
    const files = [config, weights, { path: 'empty', content: '' }, { path: 'empty.bin', sizeBytes: 0 }, ...oddNames];
    const { hub } = await start({ files }, { treePageSize: 3 });
    const listing = await hub.listFiles({ repository });
    expect(listing.map(({ path }) => path)).toEqual(files.map(({ path }) => path));
    for (const { path, sizeBytes, digest } of listing) {
      const bytes = await hub.readFile({ repository, path });
      const hash =
        digest.algorithm === 'sha256' ? createHash('sha256') : createHash('sha1').update(`blob ${sizeBytes}\0`);
      expect([bytes.length, hash.update(bytes).digest('hex')]).toEqual([sizeBytes, digest.hex]);
    }
  });

  it('spends one request each on the pin, the age and the listing', async () => {
    const { hub, server, commit } = await start({ lastModifiedMs: 1_700_000_000_000 });
    expect((await hub.pinRevision({ repository })).commit).toBe(commit);
    expect(await hub.lastModifiedMs({ repository })).toBe(1_700_000_000_000);
    expect(await hub.listFiles({ repository })).toHaveLength(2);
    expect(server.requests).toHaveLength(3);
  });

  it('keeps reading a pinned commit after the branch has moved', async () => {
    const { hub, hubs, commit } = await start({ refs: ['refs/pr/1'] });
    hubs.addModel({ repository, files: [{ ...config, content: 'new' }] });
    expect((await hub.pinRevision({ repository, revision: 'refs/pr/1' })).commit).toBe(commit);
    expect(String(await hub.readFile({ repository, revision: commit, path: config.path }))).toBe(config.content);
    expect(String(await hub.readFile({ repository, path: config.path }))).toBe('new');
  });

  it('leaves an unlisted size and time unknown', async () => {
    const { hub } = await start({ lastModifiedMs: null, files: [{ path: 'a.bin', sizeBytes: null }] });
    expect(await hub.lastModifiedMs({ repository })).toBeUndefined();
    expect((await hub.listFiles({ repository }))[0]).not.toHaveProperty('sizeBytes');
  });

  it('reads exactly the bytes of any range, up to where the file ends', async () => {
    const { hub, hubs, contentOf } = await start({ files: [weights, config, { path: 'empty', content: '' }] });
    const paths = fc.constantFrom(weights.path, config.path, 'empty');
    const offsets = fc.oneof(fc.nat(10), fc.nat(1_600_000));
    const property = fc.asyncProperty(paths, offsets, offsets, fc.boolean(), async (path, firstByte, more, with200) => {
      hubs.settings.slicesWith200 = with200;
      const bytes = await hub.readFile({ repository, path, range: { firstByte, lastByte: firstByte + more } });
      return bytes.equals(contentOf(path).subarray(firstByte, firstByte + more + 1));
    });
    await fc.assert(property, { seed: 1, numRuns: 50 });
  });

  it('asks the hub once for many ranges at a time, and keeps the token from the storage host', async () => {
    const { hub, hubs, server, contentOf } = await start({}, {}, TOKEN);
    const source = hub.fileSource({ repository, path: weights.path });
    const ranges = Array.from({ length: 15 }, (_, at) => ({ firstByte: at * 1e5, lastByte: (at + 1) * 1e5 - 1 }));
    const parts = await Promise.all(ranges.map(async (range) => buffer((await source.open(range)).body)));
    expect(Buffer.concat(parts).equals(contentOf(weights.path))).toBe(true);
    expect(server.requests.map(({ headers }) => headers.authorization)).toEqual([`Bearer ${TOKEN}`]);
    expect(JSON.stringify(hubs.storage.requests)).not.toContain(TOKEN);
    expect(hubs.bytesServed(repository, weights.path)).toBe(weights.sizeBytes);
    expect(inspect(source, { depth: 2, showHidden: true })).not.toContain('Signature');
  });

  it('asks the hub once more, for all ranges together, when the signed URL has expired', async () => {
    const { hub, hubs, server } = await start();
    const source = hub.fileSource({ repository, path: weights.path });
    const read = async () => (await buffer((await source.open({ firstByte: 0, lastByte: 9 })).body)).length;
    await read();
    const expired = hubs.storage.requests[0].url.href;
    hubs.storage.addFault({ when: ({ url }) => url.href === expired, answer: { status: 403 } });
    hubs.settings.signedUrlLifetimeMs *= 2;
    expect(await Promise.all([read(), read(), read(), read()])).toEqual([10, 10, 10, 10]);
    expect(server.requests).toHaveLength(2);
  });

  it('names the storage host, and not the URL, when a new link is refused too', async () => {
    const { hub, hubs } = await start({}, { signedUrlLifetimeMs: -1 });
    const at = { repository, path: weights.path };
    for (const error of [await failureOf(hub.fileSource(at).open(undefined)), await failureOf(hub.readFile(at))]) {
      expect(error).toMatchObject({
        isTransient: true,
        details: { status: 403, host: new URL(hubs.storage.url).host },
      });
      expect(inspect(error)).not.toMatch(/Signature|Expires/);
    }
    expect(hubs.storage.requests).toHaveLength(4);
  });

  it('tells a missing, private or gated repository, a bad revision and a missing file apart', async () => {
    const { hub, hubs, server } = await start({}, { token: TOKEN });
    hubs.addModel({ repository: 'acme/gated', gated: true, files: [config] });
    hubs.addModel({ repository: 'acme/private', private: true, files: [config] });
    const cases = [
      [{ repository: 'acme/none' }, 'not_found', tokenVariable],
      [{ repository: 'acme/private' }, name === 'modelscope' ? 'gated' : 'not_found', 'private'],
      [{ repository: 'acme/gated' }, 'gated', tokenVariable],
      [{ repository, revision: 'v9' }, 'revision_not_found', 'v9'],
      [{ repository, path: 'none.json' }, 'file_not_found', 'none.json'],
    ];
    for (const [at, kind, hint] of cases) {
      const error = await failureOf(hub.readFile({ path: config.path, ...at }));
      expect(error).toMatchObject({ kind, isTransient: false, message: expect.stringContaining(hint) });
      expect(error.message).toContain(at.repository);
    }
    expect((await failureOf(hub.pinRevision({ repository, revision: 'v9' }))).kind).toBe('revision_not_found');
    for (const closed of ['acme/gated', 'acme/private']) {
      const bytes = await client(name, server.url, TOKEN).readFile({ repository: closed, path: config.path });
      expect(String(bytes)).toBe(config.content);
    }
  });

  it('checks the token', async () => {
    const { hub, server } = await start({}, { token: TOKEN });
    expect(await hub.checkAccess()).toBe('anonymous');
    expect(await client(name, server.url, TOKEN).checkAccess()).toBe('accepted');
    const error = await failureOf(client(name, server.url, 'stale-token').checkAccess());
    expect(error).toMatchObject({ kind: 'unauthorized', message: expect.stringContaining(tokenVariable) });
    server.addFault({ times: 1, answer: { status: 404, body: '<html>' } });
    expect(await client(name, server.url, TOKEN).checkAccess()).toBe('unchecked');
    server.addFault({ answer: { status: 503 } });
    expect((await failureOf(hub.checkAccess())).kind).toBe('server_error');
  });

  it('passes on the wait of a spent quota and stops asking, while files are still served', async () => {
    const { hub, server } = await start({}, { quota: { requests: 2, windowMs: 300_000 } });
    await hub.listFiles({ repository });
    await hub.listFiles({ repository });
    for (let count = 0; count < 2; count += 1) {
      const error = await failureOf(hub.listFiles({ repository }));
      expect(error.kind).toBe('rate_limited');
      expect(error.details.retryAfterMs).toBeGreaterThan(200_000);
    }
    // Hugging Face says that the quota is spent with its last good reply; ModelScope only with a 429.
    expect(server.requests).toHaveLength(hub.name === 'huggingface' ? 2 : 3);
    expect(String(await hub.readFile({ repository, path: config.path }))).toBe(config.content);
  });

  it('refuses a file past the limit without reading it all', async () => {
    const { hub, hubs } = await start({ files: [config, { ...weights, sizeBytes: 100 * GIB }] });
    for (const at of [{ path: weights.path }, { path: config.path, maxBytes: 6 }]) {
      const error = await failureOf(hub.readFile({ repository, ...at }));
      expect(error).toMatchObject({ kind: 'too_large', message: expect.stringContaining(at.path) });
    }
    expect(await hub.readFile({ repository, path: config.path, maxBytes: 7 })).toHaveLength(7);
    expect(hubs.bytesServed(repository)).toBeLessThan(GIB);
  });

  it('sends no request for an id, revision or path that would change the URL', async () => {
    const { hub, server } = await start();
    for (const id of ['', '../x', 'a/..', 'a/b/c', 'a/b?x', 'a/b#x', 'a/%2e%2e', 'a\\b/c', 'a/b\n', 'https://a/b']) {
      expect((await failureOf(hub.listFiles({ repository: id }))).kind).toBe('not_found');
    }
    expect((await failureOf(hub.listFiles({ repository, revision: '..' }))).kind).toBe('revision_not_found');
    for (const path of ['../../x', '/x', '', '\ud800']) {
      expect((await failureOf(hub.fileSource({ repository, path }).open(undefined))).kind).toBe('file_not_found');
    }
    expect(server.requests).toEqual([]);
  });

  it('answers any JSON with a result or a ServiceError', async () => {
    const { hub, server } = await start();
    const keys = fc.constantFrom('Data', 'Files', 'Commit', 'Id', 'Code', 'Path', 'Size', 'path', 'lfs', 'sha');
    const { reply } = fc.letrec((tie) => ({
      reply: fc.oneof(
        fc.jsonValue({ maxDepth: 0 }),
        fc.array(tie('reply'), { maxLength: 2 }),
        fc.dictionary(keys, tie('reply'), { maxKeys: 2 }),
      ),
    }));
    const calls = fc.constantFrom('listFiles', 'pinRevision', 'lastModifiedMs');
    const property = fc.asyncProperty(reply, fc.constantFrom(200, 404), calls, async (json, status, call) => {
      server.addFault({ times: 1, answer: { status, body: JSON.stringify(json) } });
      await hub[call]({ repository }).catch((error) => expect(error.name).toBe('ServiceError'));
    });
    await fc.assert(property, { seed: 2, numRuns: 100 });
  });
});
