import { join } from 'node:path';
import { GENERATED_ID, isSameProfile, type Manifest, manifestSchema } from '../domain/staging/profile';
import { Refusal } from '../domain/staging/refusal';
import { readJson, statOf, writeJson } from './files';

export const manifestPath = (root: string, id: string): string =>
  join(root, 'llm_generated_profiles', id, 'profile.json');

const collision = (path: string): Refusal =>
  new Refusal(
    'profile_collision',
    `profile collision: ${path} holds a different or unreadable profile under this id. ` +
      'A manifest is never overwritten; remove it if it is wrong',
  );

export async function readManifest(root: string, id: string): Promise<Manifest | undefined> {
  const path = manifestPath(root, id);
  if (!GENERATED_ID.test(id) || !(await statOf(path))) return undefined;
  const manifest = await readJson(path, manifestSchema);
  if (manifest?.profile.id !== id) throw collision(path);
  return manifest;
}

/** Writes the manifest unless it is there, and refuses if the one that is there says something else. */
export async function keepManifest(root: string, manifest: Manifest, { dryRun }: { dryRun: boolean }): Promise<void> {
  const { id } = manifest.profile;
  if (!dryRun && !(await readManifest(root, id))) {
    const versions = { schema_version: 2, compatibility_policy_version: 1 };
    const content = { ...manifest, ...versions, resolved_at_unix: Date.now() / 1000 };
    await writeJson(manifestPath(root, id), content, { keepsExisting: true });
  }
  const kept = await readManifest(root, id);
  if (kept && !isSameProfile(kept.profile, manifest.profile)) throw collision(manifestPath(root, id));
}
