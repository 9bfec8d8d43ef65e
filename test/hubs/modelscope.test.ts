import { COMMIT, failureOf, repository, targetsOf, TOKEN, useHubs } from './setup';

const { scripted, sandbox, client } = useHubs();
const answering = async (answer) => client('modelscope', (await scripted({ answer })).url);
const data = (Data) => ({ body: { Code: 200, Data } });
const blob = (Path) => ({ Type: 'blob', Path, Size: 1 });
const pathsIn = (folder, count) => Array.from({ length: count }, (_, at) => `${folder}${at}`);
const at = { repository, path: 'config.json' };

async function holding(paths) {
  const hubs = await sandbox();
  hubs.addModel({ repository, files: paths.map((path) => ({ path, content: 'x' })) });
  return { server: hubs.modelscope, hub: client('modelscope', hubs.modelscope.url) };
}

it('sends the token as a header and a cookie, and asks for master', async () => {
  const Files = [
    { ...blob('a'), Sha256: '' },
    { Type: 'tree', Path: 'd' },
    { Path: 'd/b', Size: '5' },
  ];
  const server = await scripted({ answer: { body: { Data: { Files } } } });
  expect(await client('modelscope', server.url, TOKEN).listFiles({ repository })).toStrictEqual([
    { path: 'a', sizeBytes: 1 },
    { path: 'd/b', sizeBytes: 5 },
  ]);
  expect(targetsOf(server)).toEqual([`/api/v1/models/${repository}/repo/files?Revision=master&Recursive=True`]);
  expect(server.requests[0].headers).toMatchObject({
    authorization: `Bearer ${TOKEN}`,
    cookie: `m_session_id=${TOKEN}`,
  });
});

it('takes a commit at its word where the commit list knows only branches and tags', async () => {
  const hub = await answering(data({ Commit: [] }));
  expect(await hub.pinRevision({ repository, revision: COMMIT })).toEqual({ commit: COMMIT });
});

it('lists folder by folder what one listing would cut short', async () => {
  const paths = [...pathsIn('a/x/', 1600), ...pathsIn('a/y/', 1600), 'a/own', 'ab/c/d', 'model.safetensors'];
  const { hub } = await holding(paths);
  expect((await hub.listFiles({ repository })).map(({ path }) => path).sort()).toEqual(paths.sort());
});

it('lists 2,999 entries in one request, and refuses a folder of 3,000', async () => {
  const { hub, server } = await holding(pathsIn('f', 2999));
  expect(await hub.listFiles({ repository })).toHaveLength(2999);
  expect(server.requests).toHaveLength(1);
  const error = await failureOf((await holding(pathsIn('wide/', 3000))).hub.listFiles({ repository }));
  expect(error).toMatchObject({ kind: 'too_large', message: expect.stringContaining('wide/') });
});

it.each([[null], [[]], [[blob('elsewhere')]]])(
  'gives no partial listing when a folder is listed as %j',
  async (Files) => {
    const { hub, server } = await holding([...pathsIn('a/', 1600), ...pathsIn('b/', 1600)]);
    server.addFault({ when: /Root=b/, answer: data({ Files }) });
    expect((await failureOf(hub.listFiles({ repository }))).kind).toBe('malformed');
  },
);

it('does not take a null listing for an empty repository', async () => {
  const hub = await answering(data({ Files: null }));
  expect((await failureOf(hub.listFiles({ repository }))).kind).toBe('revision_not_found');
});

it('pins to the newest commit of the ref', async () => {
  const server = await scripted({ answer: data({ Commit: [{ Id: COMMIT }] }) });
  expect(await client('modelscope', server.url).pinRevision({ repository, revision: 'v1' })).toEqual({
    commit: COMMIT,
  });
  expect(targetsOf(server)).toEqual([`/api/v1/models/${repository}/commits?Ref=v1&PageNumber=1&PageSize=1`]);
});

it.each([
  [1_700_000_000, 1_700_000_000_000],
  [1_700_000_000_123, 1_700_000_000_123],
  ['1700000000', 1_700_000_000_000],
  [0, undefined],
  [-62_135_596_800, undefined],
  ['', undefined],
])('reads the time %j as %j', async (LastUpdatedTime, expected) => {
  expect(await (await answering(data({ LastUpdatedTime }))).lastModifiedMs({ repository })).toBe(expected);
});

it.each([
  [200, 10010205001, 'not_found'],
  [404, 10010205001, 'not_found'],
  [404, 10010200001, 'gated'],
  [404, 10990101004, 'revision_not_found'],
  [403, 403, 'unauthorized'],
  [200, 503, 'server_error'],
  [200, 10010209999, 'server_error'],
  [400, 10010209999, 'refused'],
])('reads HTTP %i with the code %i as %s, also where a file was asked for', async (status, Code, kind) => {
  const hub = await answering({ status, body: { Code, Message: '失败', RequestId: 'r-1', Data: { Files: [] } } });
  for (const error of [await failureOf(hub.listFiles({ repository })), await failureOf(hub.readFile(at))]) {
    expect(error).toMatchObject({ kind, details: { code: Code }, message: expect.stringContaining('r-1, 失败') });
  }
});

it('does not trust data beside Success: false', async () => {
  const hub = await answering({ body: { Code: 200, Success: false, Data: { Files: [] } } });
  expect((await failureOf(hub.listFiles({ repository }))).kind).toBe('server_error');
});

it('does not take a file that has a Code field for an error', async () => {
  expect(String(await (await answering({ body: { Code: 7 } })).readFile(at))).toBe('{"Code":7}');
});

it.each([
  ['lacks the file', data({ Files: [blob('other')] }), 'file_not_found'],
  ['has the file', data({ Files: [blob(at.path)] }), 'server_error'],
  ['fails too', { status: 500 }, 'server_error'],
])('reads a 500 for a file by the listing, which %s', async (_, answer, kind) => {
  const server = await scripted({ when: /repo\/files/, answer }, { answer: { status: 500 } });
  for (const range of [undefined, { firstByte: 0, lastByte: 7 }]) {
    expect((await failureOf(client('modelscope', server.url).readFile({ ...at, range }))).kind).toBe(kind);
  }
});
