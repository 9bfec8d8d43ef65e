import { randomBytes } from 'node:crypto';
import type { Stats } from 'node:fs';
import { link, mkdir, open, readdir, readFile, rename, rm, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { z } from 'zod';
import { jsonIn } from '../domain/json';
import { MIB } from '../domain/numbers';
import { canonicalJson } from '../domain/staging/canonical-json';

const MAX_JSON_BYTES = 64 * MIB;

export const codeOf = (error: unknown): string => (error as NodeJS.ErrnoException | undefined)?.code ?? '';

/** For `catch`: a file that is not there gives undefined, and any other failure stays one. */
export function unlessMissing(error: unknown): undefined {
  if (['ENOENT', 'ENOTDIR', 'ELOOP'].includes(codeOf(error))) return undefined;
  throw error;
}

export const statOf = (path: string): Promise<Stats | undefined> => stat(path).catch(unlessMissing);

export const namesIn = async (folder: string): Promise<string[]> =>
  ((await readdir(folder).catch(unlessMissing)) ?? []).sort();

export const randomName = (): string => randomBytes(8).toString('hex');

/** Every file at any depth, by its path from `folder`. */
export async function filesUnder(folder: string): Promise<Map<string, Stats>> {
  const paths = (await readdir(folder, { recursive: true }).catch(unlessMissing)) ?? [];
  const entries = await Promise.all(paths.map(async (path) => [path, await statOf(join(folder, path))] as const));
  return new Map(entries.flatMap(([path, stats]) => (stats?.isFile() ? [[path, stats]] : [])));
}

/** Undefined if the file is missing or is not what the schema describes. */
export async function readJson<Schema extends z.ZodType>(
  path: string,
  schema: Schema,
): Promise<z.output<Schema> | undefined> {
  const stats = await statOf(path);
  if (!stats?.isFile() || stats.size > MAX_JSON_BYTES) return undefined;
  return schema.safeParse(jsonIn((await readFile(path, 'utf8').catch(unlessMissing)) ?? '')).data;
}

/** Makes a file's bytes, or a folder's entries, survive a power cut. */
export async function syncPath(path: string): Promise<void> {
  const handle = await open(path, 'r');
  try {
    await handle.sync();
  } catch (error) {
    // Some network file systems cannot sync a folder.
    if (!['EINVAL', 'ENOTSUP'].includes(codeOf(error))) throw error;
  } finally {
    await handle.close();
  }
}

export const cannotLink = (error: unknown): boolean =>
  ['EPERM', 'EXDEV', 'EMLINK', 'ENOTSUP', 'ENOSYS'].includes(codeOf(error));

/** The file appears whole or not at all. With `keepsExisting`, one that is already there wins. */
export async function writeWhole(path: string, text: string, { keepsExisting = false } = {}): Promise<void> {
  const temporary = join(dirname(path), `.modelyard-${randomName()}.tmp`);
  await mkdir(dirname(path), { recursive: true });
  try {
    const handle = await open(temporary, 'wx');
    await handle
      .writeFile(text)
      .then(() => handle.sync())
      .finally(() => handle.close());
    if (!keepsExisting) return await rename(temporary, path);
    await link(temporary, path).catch(async (error: unknown) => {
      if (codeOf(error) !== 'EEXIST' && !cannotLink(error)) throw error;
      if (!(await statOf(path))) await rename(temporary, path);
    });
  } finally {
    await rm(temporary, { force: true });
  }
}

export const writeJson = (path: string, value: unknown, options?: { keepsExisting: boolean }): Promise<void> =>
  writeWhole(path, canonicalJson(value), options);
