import { createHash } from 'node:crypto';
import { GIB, MIB } from '../../src/domain/numbers';
import { failureOf, repository, TOKEN, useHubs } from './setup';

const { sandbox, client } = useHubs();

it('serves any part of a huge generated file, after its header and unlike any other file', async () => {
  const hubs = await sandbox();
  const files = ['a.gguf', 'b.gguf'].map((path) => ({ path, sizeBytes: 400 * GIB, header: Buffer.from('GGUF') }));
  hubs.addModel({ repository, files });
  const read = (name, path, firstByte) =>
    client(name, hubs[name].url).readFile({ repository, path, range: { firstByte, lastByte: firstByte + 63 } });
  expect((await read('huggingface', 'a.gguf', 0)).toString('latin1', 0, 4)).toBe('GGUF');
  const far = await read('huggingface', 'a.gguf', 399 * GIB);
  expect(await read('modelscope', 'a.gguf', 399 * GIB)).toEqual(far);
  expect(await read('huggingface', 'b.gguf', 399 * GIB)).not.toEqual(far);
  expect(await read('huggingface', 'a.gguf', 398 * GIB)).not.toEqual(far);
  expect([hubs.bytesServed(repository, 'b.gguf'), hubs.bytesServed(repository)]).toEqual([64, 320]);
});

it.each([[true], [false]])('lists the true digest of a large file only if downloadable: %s', async (downloadable) => {
  const hubs = await sandbox();
  const { contentOf } = hubs.addModel({ repository, downloadable, files: [{ path: 'a.bin', sizeBytes: 33 * MIB }] });
  const [{ digest }] = await client('huggingface', hubs.huggingface.url).listFiles({ repository });
  expect(digest.hex === createHash('sha256').update(contentOf('a.bin')).digest('hex')).toBe(downloadable);
});

it('masks the digests of a gated model until the token opens it', async () => {
  const hubs = await sandbox({ token: TOKEN });
  hubs.addModel({ repository, gated: true, files: [{ path: 'a.bin', sizeBytes: 5 }] });
  const list = (token?) => client('huggingface', hubs.huggingface.url, token).listFiles({ repository });
  expect(await list()).toEqual([{ path: 'a.bin', sizeBytes: 5 }]);
  expect((await list(TOKEN))[0].digest.algorithm).toBe('sha256');
});

it('holds a model on the chosen hubs until it is removed', async () => {
  const hubs = await sandbox();
  const scanIssues = [{ path: 'a.pkl', level: 'unsafe' }];
  hubs.addModel({ repository, hubs: ['huggingface'], scanIssues, files: [] });
  const pin = (name) => client(name, hubs[name].url).pinRevision({ repository });
  expect((await pin('huggingface')).scan).toEqual({ complete: true, issues: scanIssues });
  expect((await failureOf(pin('modelscope'))).kind).toBe('not_found');
  hubs.removeModel(repository);
  expect((await failureOf(pin('huggingface'))).kind).toBe('not_found');
});
