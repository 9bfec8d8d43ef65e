import { COMMIT, failureOf, repository, targetsOf, TOKEN, useHubs } from './setup';

const { scripted, client } = useHubs();
const answering = async (answer) => client('huggingface', (await scripted({ answer })).url, TOKEN);
const page = (path, link?) => ({ headers: link ? { link } : {}, body: [{ type: 'file', path, size: 1 }] });

it('takes the digest of an LFS file from lfs, and none from a masked or absent one', async () => {
  const oid = 'c'.repeat(40);
  const hub = await answering({
    body: [
      { type: 'directory', path: 'd', size: 0, oid },
      { type: 'file', path: 'small', size: 0, oid, lfs: null },
      { type: 'file', path: 'large', size: 9, oid, lfs: { oid: 'D'.repeat(64), size: 9 }, xetHash: 'e'.repeat(64) },
      { type: 'file', path: 'masked', size: 9, oid, lfs: { oid: '*'.repeat(64) } },
      { path: 'bare', size: null },
      { path: 'negative', size: -1 },
    ],
  });
  expect(await hub.listFiles({ repository })).toStrictEqual([
    { path: 'small', sizeBytes: 0, digest: { algorithm: 'git-sha1', hex: oid } },
    { path: 'large', sizeBytes: 9, digest: { algorithm: 'sha256', hex: 'd'.repeat(64) } },
    { path: 'masked', sizeBytes: 9 },
    { path: 'bare' },
    { path: 'negative' },
  ]);
});

it('fetches every page from the mirror, though its links name the upstream host', async () => {
  const upstream = await scripted();
  const link = (cursor) => `<${upstream.url}/api/models/${repository}/tree/main?recursive=true&cursor=${cursor}>`;
  const mirror = await scripted(
    { times: 1, answer: page('a', `${link('x')}; rel="prev", ${link('b%3D,c')}; rel="next"`) },
    { times: 1, answer: page('b', `${link('d')}; title="more"; rel=next`) },
    { times: 1, answer: page('c', `${link('x')}; rel="first"`) },
  );
  const files = await client('huggingface', `${mirror.url}/hf`).listFiles({ repository });
  expect(files.map(({ path }) => path)).toEqual(['a', 'b', 'c']);
  const first = `/hf/api/models/${repository}/tree/main?recursive=true`;
  expect(targetsOf(mirror)).toEqual([first, `${first}&cursor=b%3D,c`, `${first}&cursor=d`]);
  expect(upstream.requests).toEqual([]);
});

it('fails, and gives no partial listing, when a later page fails', async () => {
  const server = await scripted(
    { times: 1, answer: page('a', '</x?cursor=2>; rel="next"') },
    { answer: { status: 502 } },
  );
  expect((await failureOf(client('huggingface', server.url).listFiles({ repository }))).kind).toBe('server_error');
});

it('gives up on pages that repeat or never end', async () => {
  const repeating = await answering(page('a', '</x?cursor=2>; rel="next"'));
  expect((await failureOf(repeating.listFiles({ repository }))).kind).toBe('malformed');
  let cursor = 0;
  const endless = await answering(() => page('a', `</x?cursor=${++cursor}>; rel="next"`));
  expect((await failureOf(endless.listFiles({ repository }))).kind).toBe('too_large');
  expect(cursor).toBe(1000);
});

it('pins an old id without an owner, with the revision as one segment', async () => {
  const server = await scripted({ answer: { body: { sha: COMMIT.toUpperCase() } } });
  const pinned = await client('huggingface', server.url).pinRevision({ repository: 'gpt2', revision: 'refs/pr/1' });
  expect(pinned).toStrictEqual({ commit: COMMIT });
  expect(targetsOf(server)).toEqual(['/api/models/gpt2/revision/refs%2Fpr%2F1?securityStatus=true']);
});

it('keeps every scan issue, whatever its shape', async () => {
  const filesWithIssues = [{ path: 'a.pkl', level: 'unsafe' }, { path: 'b.pkl' }, 'c.pkl'];
  const hub = await answering({ body: { sha: COMMIT, securityRepoStatus: { filesWithIssues } } });
  expect((await hub.pinRevision({ repository })).scan).toEqual({
    complete: false,
    issues: [filesWithIssues[0], { path: 'b.pkl', level: 'flagged' }, { path: 'c.pkl', level: 'flagged' }],
  });
});

it.each([
  [{ id: repository }, 'malformed'],
  [{ sha: 'main' }, 'malformed'],
  [{ sha: 'f'.repeat(40) }, 'revision_not_found'],
  [{ sha: COMMIT, disabled: true }, 'refused'],
])('does not pin to the info %j', async (body, kind) => {
  const hub = await answering({ body });
  expect((await failureOf(hub.pinRevision({ repository, revision: COMMIT }))).kind).toBe(kind);
});

it.each([
  ['2026-01-02T03:04:05.000Z', Date.UTC(2026, 0, 2, 3, 4, 5)],
  ['1970-01-01T00:00:00.000Z', undefined],
  ['model 1', undefined],
  [null, undefined],
])('reads the time %j as %j', async (lastModified, expected) => {
  expect(await (await answering({ body: { lastModified } })).lastModifiedMs({ repository })).toBe(expected);
});

it.each([
  [403, { 'x-error-code': 'GatedRepo' }, '', 'gated', 'Ask for access'],
  [401, { 'x-error-code': 'GatedRepo' }, '', 'gated', 'HF_TOKEN'],
  [401, {}, { error: 'Invalid username or password.' }, 'not_found', 'or private'],
  [401, {}, { error: 'Invalid credentials in Authorization header' }, 'unauthorized', 'valid one in HF_TOKEN'],
  [404, { 'x-error-code': 'RevisionNotFound' }, '', 'revision_not_found', 'branch, tag or commit'],
  [403, { 'x-error-message': 'Access to this resource is disabled.' }, '', 'refused', 'disabled'],
  [403, {}, { error: `no\n\u001b[31m ${TOKEN}` }, 'unauthorized', 'no [31m [redacted]'],
  [408, {}, '', 'server_error', '408'],
  [502, {}, '<html><h1>Bad gateway</h1></html>', 'server_error', '502'],
])('reads %i %j %j as %s', async (status, headers, body, kind, hint) => {
  const hub = await answering({ status, headers: { 'x-request-id': 'Root=1-abc', ...headers }, body });
  const at = { repository, path: 'config.json' };
  for (const error of [
    await failureOf(hub.listFiles({ repository })),
    await failureOf(hub.fileSource(at).open(undefined)),
  ]) {
    expect(error).toMatchObject({ kind, details: { status }, message: expect.stringContaining(hint) });
    expect(error.message).toMatch(/^acme\/demo[^<]*request id Root=1-abc[^<]*$/);
  }
});

it.each([
  [{ ratelimit: '"api";r=0;t=120' }, 121_000],
  [{ ratelimit: '"api";r=7;t=120', 'retry-after': '9' }, 9000],
  [{ ratelimit: '"api";r=7;t=120' }, undefined],
])('waits as a 429 with %j asks', async (headers, retryAfterMs) => {
  const hub = await answering({ status: 429, headers, body: '<html>slow down</html>' });
  const error = await failureOf(hub.fileSource({ repository, path: 'a' }).open(undefined));
  expect([error.kind, error.details.retryAfterMs]).toEqual(['rate_limited', retryAfterMs]);
});

it('points at the endpoint when a web page comes in place of JSON', async () => {
  const error = await failureOf((await answering({ body: '<html>Sign in</html>' })).listFiles({ repository }));
  expect(error).toMatchObject({ kind: 'malformed', message: expect.stringContaining('HF_ENDPOINT') });
});
