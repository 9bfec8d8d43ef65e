import { buffer, text } from 'node:stream/consumers';
import { GIB, MIB } from '../../src/domain/numbers';
import { failureOf, redirect, repository, targetsOf, TOKEN, useHubs } from './setup';

const { scripted, client } = useHubs();
const at = { repository, path: 'model.bin' };
const range = { firstByte: 2, lastByte: 5 };
const slice = (status, contentRange, body) => ({ status, headers: { 'content-range': contentRange }, body });
const never = () => new Promise(() => undefined);

async function* chunked(content, then = () => undefined) {
  yield Buffer.from(content);
  await then();
}

async function* endless() {
  for (;;) yield Buffer.alloc(MIB, 'x');
}

/** A hub that sends every request on to a storage host, which gives `answer`. */
async function behindStorage(answer) {
  const storage = await scripted({ answer });
  const server = await scripted({ answer: redirect(302, `${storage.url}/blob?auth_key=SIGNED`) });
  return { storage, server, hub: client('modelscope', server.url, TOKEN) };
}

describe('redirects', () => {
  it('follow a mirror to the hub and on to storage, with the token for the mirror alone', async () => {
    const storage = await scripted({ when: /key=1/, answer: { status: 403 } }, { answer: { body: 'weights' } });
    let links = 0;
    const upstream = await scripted(
      { when: /resolve-cache\/c\?etag=%22e%22$/, answer: { body: 'small' } },
      { when: /config.json/, answer: redirect(307, '/api/resolve-cache/c?etag=%22e%22') },
      { when: /model.bin/, answer: () => redirect(302, `${storage.url}/blob?key=${++links}`) },
      { answer: { status: 401 } },
    );
    const mirror = await scripted({ answer: (_, { url }) => redirect(308, upstream.url + url.pathname) });
    const hub = client('huggingface', mirror.url, TOKEN);
    expect(await text((await hub.fileSource(at).open(undefined)).body)).toBe('weights');
    expect(String(await hub.readFile({ repository, path: 'config.json' }))).toBe('small');
    const error = await failureOf(hub.readFile({ repository, path: 'private' }));
    expect(error).toMatchObject({ kind: 'not_found', message: expect.stringContaining('HF_ENDPOINT') });
    expect(mirror.requests.every(({ headers }) => headers.authorization)).toBe(true);
    expect(JSON.stringify([upstream.requests, storage.requests])).not.toContain(TOKEN);
  });

  it('keep the token for a renamed repository', async () => {
    const server = await scripted({ times: 1, answer: redirect(307, '/new?recursive=true') }, { answer: { body: [] } });
    await client('huggingface', server.url, TOKEN).listFiles({ repository });
    expect([targetsOf(server)[1], server.requests[1].headers.authorization]).toEqual([
      '/new?recursive=true',
      `Bearer ${TOKEN}`,
    ]);
  });

  it.each([['/again'], ['ftp://127.0.0.1/x'], ['http://['], ['']])('to %j end in a failure', async (location) => {
    const hub = client('huggingface', (await scripted({ answer: redirect(302, location) })).url);
    expect((await failureOf(hub.fileSource(at).open(range))).kind).toBe('malformed');
  });
});

describe('a stream', () => {
  it.each([
    [slice(206, 'bytes 2-5/10', '2345'), { firstByte: 2, lengthBytes: 4, totalBytes: 10 }, '2345'],
    [slice(200, 'bytes 2-5/10', '2345'), { firstByte: 2, lengthBytes: 4, totalBytes: 10 }, '2345'],
    [slice(206, 'bytes 2-5/*', '2345'), { firstByte: 2, lengthBytes: 4, totalBytes: undefined }, '2345'],
    [slice(206, 'bytes 2-5/4', '23'), { firstByte: 2, lengthBytes: 2, totalBytes: 4 }, '23'],
    [{ body: '0123456789' }, { firstByte: 0, lengthBytes: 10, totalBytes: 10 }, '0123456789'],
    [slice(416, 'bytes */2', 'no'), { firstByte: 2, lengthBytes: 0, totalBytes: 2 }, ''],
    [slice(206, 'bytes 0--1/0', ''), { firstByte: 0, lengthBytes: 0, totalBytes: 0 }, ''],
  ])('is placed by the headers of %j', async (answer, extent, content) => {
    const { body, ...found } = await (await behindStorage(answer)).hub.fileSource(at).open(range);
    expect([found, await text(body)]).toEqual([extent, content]);
  });

  it.each([
    [slice(206, 'bytes 3-5/10', '345'), 'malformed'],
    [slice(206, 'bytes 0-1/10', '01'), 'malformed'],
    [slice(206, 'bytes 2-5/1', ''), 'malformed'],
    [slice(206, 'some', '2345'), 'malformed'],
    [{ status: 206, body: '2345' }, 'malformed'],
    [{ headers: { 'content-encoding': 'gzip' }, body: 'x' }, 'malformed'],
    [{ status: 400, body: { Message: 'auth_key=SIGNED' } }, 'refused'],
    [{ status: 404 }, 'server_error'],
    [{ status: 429 }, 'rate_limited'],
    ['drop', 'interrupted'],
  ])('does not start from %j', async (answer, kind) => {
    const { hub, storage } = await behindStorage(answer);
    const error = await failureOf(hub.fileSource(at).open(range));
    expect(error).toMatchObject({ kind, details: { host: new URL(storage.url).host } });
    expect(error.message).toContain(at.path);
    expect(error.message).not.toContain('SIGNED');
  });

  it.each([
    ['ends early', () => chunked('23')],
    ['runs over', () => chunked('234567')],
    ['is cut', () => chunked('23', () => Promise.reject(new Error('cut')))],
    ['falls silent', () => chunked('23', never)],
  ])('fails when its body %s', async (_, body) => {
    const { hub } = await behindStorage(() => slice(206, 'bytes 2-5/10', body()));
    const read = async () => buffer((await hub.fileSource(at).open(range, { idleTimeoutMs: 500 })).body);
    expect((await failureOf(read())).kind).toBe('interrupted');
  });

  it('goes by the status of an error whose body never ends', async () => {
    const { hub } = await behindStorage(() => ({ status: 503, body: endless() }));
    expect((await failureOf(hub.fileSource(at).open(range))).kind).toBe('server_error');
    expect((await failureOf(hub.readFile(at))).kind).toBe('server_error');
  });

  it("fails with the caller's own reason when aborted, and holds up no other range", async () => {
    const server = await scripted();
    const [first, waiting, reading] = [new AbortController(), new AbortController(), new AbortController()];
    const asked = new Promise((resolve) => server.addFault({ times: 1, answer: () => (resolve(), never()) }));
    server.addFault({ answer: () => slice(206, 'bytes 2-5/10', chunked('23', never)) });
    const source = client('huggingface', server.url).fileSource(at);
    const opened = [first, waiting, reading].map(({ signal }) => source.open(range, { signal }));
    await asked;
    waiting.abort('waiting');
    expect(await failureOf(opened[1])).toBe('waiting');
    first.abort('first');
    expect(await failureOf(opened[0])).toBe('first');
    const { body } = await opened[2];
    reading.abort('reading');
    expect(await failureOf(buffer(body))).toBe('reading');
  });

  it('asks the hub anew when a link that worked is refused with 400', async () => {
    const statuses = [206, 400, 206];
    const { hub, server } = await behindStorage(() => slice(statuses.shift(), 'bytes 2-5/10', '2345'));
    const source = hub.fileSource(at);
    for (const asked of [1, 2]) {
      expect([await text((await source.open(range)).body), server.requests.length]).toEqual(['2345', asked]);
    }
  });
});

describe('reading a file', () => {
  it('stops early on a server that ignores Range, and refuses a range far into the file', async () => {
    const { hub } = await behindStorage(() => ({ body: endless() }));
    expect(String(await hub.readFile({ ...at, range: { firstByte: MIB - 2, lastByte: MIB + 1 } }))).toBe('xxxx');
    const error = await failureOf(hub.readFile({ ...at, range: { firstByte: GIB, lastByte: GIB } }));
    expect(error.kind).toBe('too_large');
  });

  it('takes the end of an unmeasured whole body for the end of the file', async () => {
    const { hub, storage } = await behindStorage(() => ({ body: chunked('0123') }));
    expect([String(await hub.readFile({ ...at, range })), storage.requests.length]).toEqual(['23', 1]);
  });

  it('asks for the rest when a server sends less than the range', async () => {
    const { hub } = await behindStorage((_, { headers }) => {
      const byte = /\d+/.exec(headers.range)[0];
      return slice(206, `bytes ${byte}-${byte}/10`, byte);
    });
    expect(String(await hub.readFile({ ...at, range }))).toBe('2345');
  });

  it('does not take a slice for the whole', async () => {
    const { hub } = await behindStorage(slice(200, 'bytes 0-1/10', '01'));
    expect((await failureOf(hub.readFile(at))).kind).toBe('malformed');
  });
});
