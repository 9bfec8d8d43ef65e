// `npm start` runs the demo; `npm start -- COMMAND` runs any command, in the folder where it was typed.
import './setup.mjs';

process.chdir(process.env.INIT_CWD ?? '.');
if (process.argv.length === 2) process.argv.push('demo');
await import('../dist/cli/main.js');
