import { constants, copyFile, link, realpath, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { groupBy } from '../domain/collections';
import { cannotLink, statOf, unlessMissing } from './files';
import type { WantedFile } from './plan';
import { allSnapshots, readMarker, type Snapshot } from './snapshot';
import { type CheckOptions, checkFile } from './survey';

/** Gives a file a second name. Where the file system has no hard links, it is copied. */
export async function linkOrCopy(from: string, to: string): Promise<void> {
  await link(await realpath(from), to).catch((error: unknown) => {
    if (!cannotLink(error)) throw error;
    return copyFile(from, to, constants.COPYFILE_FICLONE);
  });
}

/** Finds files elsewhere on the volume that may hold the same bytes as a wanted one. */
export async function twinFinder(snapshot: Snapshot): Promise<(file: WantedFile) => Promise<string[]>> {
  const listed: { digest: string; path: string }[] = [];
  const unlisted: string[] = [];
  for (const other of await allSnapshots(snapshot.root)) {
    const marker = await readMarker(other);
    for (const { digest, path } of marker?.files ?? []) listed.push({ digest, path: join(other.folder, path) });
    // Without a list of digests, the same name and size in another commit of the repository is worth a hash.
    if (!marker?.files && join(other.folder, '..') === join(snapshot.folder, '..')) unlisted.push(other.folder);
  }
  const byDigest = groupBy(listed, ({ digest }) => digest);
  return async ({ path, sizeBytes, digest }) => {
    if (!digest) return [];
    const candidates = [
      ...(byDigest.get(digest.hex) ?? []).map((twin) => twin.path),
      ...unlisted.map((folder) => join(folder, path)),
    ];
    const stats = await Promise.all(candidates.map(statOf));
    return candidates.filter((_, at) => stats[at]?.size === sizeBytes);
  };
}

/** Links the first twin that proves right to `draft`. A twin is hashed first: it may have been damaged since. */
export async function linkTwin(
  twins: string[],
  draft: string,
  file: WantedFile,
  options: CheckOptions,
): Promise<boolean> {
  for (const twin of twins) {
    await linkOrCopy(twin, draft).catch(unlessMissing);
    if ((await checkFile(draft, file, options)) === 'right') return true;
    await rm(draft, { force: true });
  }
  return false;
}
