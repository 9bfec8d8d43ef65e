import { execFile, execFileSync } from 'node:child_process';
import { cpSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { temporaryFolder } from '../support/cleanups';

export const ROOT = join(__dirname, '..', '..');

/** As in a user's shell: without what `npm run` and jest add, and with none of this project's programs on the PATH. */
const env = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^(npm_(?!config_(registry|cache))|NODE_ENV|GIT_)/.test(name)),
  ),
  PATH: process.env.PATH.split(':')
    .filter((folder) => !folder.includes('node_modules'))
    .join(':'),
  npm_config_prefer_offline: 'true',
  npm_config_audit: 'false',
};

/** Runs a program to its end and gives its output. Throws, with that output, unless it exits 0. */
export const run = (cwd, program, ...args) =>
  promisify(execFile)(program, args, { cwd, env }).then(
    ({ stdout }) => stdout,
    ({ message, stdout }) => Promise.reject(new Error(`${message}\n${stdout}`)),
  );

/** The working tree as a fresh clone would have it: nothing installed and nothing built. */
export function cleanCopy() {
  const folder = temporaryFolder();
  const listed = execFileSync('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard'], { cwd: ROOT });
  const paths = listed
    .toString()
    .split('\0')
    .filter((path) => path && existsSync(join(ROOT, path)));
  for (const path of paths) cpSync(join(ROOT, path), join(folder, path));
  return folder;
}
