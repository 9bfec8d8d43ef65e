import { z } from 'zod';
import { optional } from '../domain/json';
import { isRepositoryId } from '../domain/model-reference';
import { failure } from './failures';
import type { FileAt, FileDigest, HubFile, RepositoryAt } from './hub';

/** A whole number, which some servers send as text. */
export const countSchema = z.union([
  z.int().nonnegative(),
  z
    .string()
    .regex(/^\d{1,15}$/)
    .transform(Number),
]);

export const commitSchema = z
  .string()
  .regex(/^[0-9a-f]{40}$/i, 'expected a commit of 40 hex characters')
  .toLowerCase();

const isoTimeMs = z
  .string()
  .regex(/^\d{4}-\d\d-\d\d/)
  .transform(Date.parse);
const unixTimeMs = z.union([z.number(), countSchema]).transform((time) => (time > 1e12 ? time : time * 1000));

/** A zero time is a server's way of saying none; taken at its word, it would make a model look ancient. */
export const timeMsSchema = optional(z.union([unixTimeMs, isoTimeMs]).pipe(z.number().positive()));

const DIGEST_SHAPES = { sha256: /^[0-9a-f]{64}$/i, 'git-sha1': /^[0-9a-f]{40}$/i };

/** Leaves out what is unknown, a masked or empty digest included. */
export function hubFile(path: string, sizeBytes: number | undefined, { algorithm, hex = '' }: DigestClaim): HubFile {
  return {
    path,
    ...(sizeBytes !== undefined && { sizeBytes }),
    ...(DIGEST_SHAPES[algorithm].test(hex) && { digest: { algorithm, hex: hex.toLowerCase() } }),
  };
}
type DigestClaim = Pick<FileDigest, 'algorithm'> & { hex: string | undefined };

/** A hub that answers for another commit than the one asked for has ignored the question. */
export function pinnedCommit(at: RepositoryAt, commit: string): string {
  const asked = commitSchema.safeParse(at.revision).data ?? commit;
  if (asked === commit) return commit;
  throw failure(
    'revision_not_found',
    at,
    `asked for commit ${asked}, the hub answered with ${commit}. Check the commit`,
  );
}

/** A URL parser folds dot segments away, and half a surrogate pair cannot be encoded. */
const isSafePath = (path: string): boolean =>
  !/[\p{Cc}\p{Cs}]/u.test(path) && path.split('/').every((segment) => !/^\.{0,2}$/.test(segment));

/** Ids come from the platform's records too, so each is checked before it goes into a URL. */
export function checkedRepository(at: RepositoryAt, { ownerIsOptional = false } = {}): string {
  const { repository } = at;
  if (isRepositoryId(repository) || (ownerIsOptional && isRepositoryId(`owner/${repository}`))) return repository;
  throw failure('not_found', at, 'not a repository id. Write owner/name, in letters, digits and -_.');
}

export function checkedRevision(at: RepositoryAt, defaultRevision: string): string {
  const { revision = defaultRevision } = at;
  if (isSafePath(revision)) return revision;
  throw failure('revision_not_found', at, `${JSON.stringify(revision.slice(0, 80))} is not a branch, tag or commit`);
}

export function checkedPath(at: FileAt): string {
  if (isSafePath(at.path)) return at.path;
  throw failure('file_not_found', at, 'not a path inside a repository');
}
