// Installs and builds whatever is missing or out of date. It prints to standard error only, to keep --json clean.
import { spawnSync } from 'node:child_process';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';

const modifiedMs = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const isOlder = (product, sources) => sources.some((source) => modifiedMs(source) > modifiedMs(product));

function run(label, command, args) {
  console.error(label);
  const { status } = spawnSync(command, args, { stdio: ['ignore', 2, 2] });
  if (status !== 0) process.exit(status ?? 1);
}

if (isOlder('node_modules/.package-lock.json', ['package-lock.json'])) {
  run('Installing dependencies...', 'npm', ['ci', '--include=dev', '--ignore-scripts', '--loglevel=error']);
}

const sources = readdirSync('src', { recursive: true }).map((path) => join('src', path));
if (isOlder('dist/.built', [...sources, 'tsconfig.json', 'package-lock.json', 'scripts/build.mjs'])) {
  run('Building...', process.execPath, ['scripts/build.mjs']);
}
