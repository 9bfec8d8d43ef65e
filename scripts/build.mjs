// Compiles the source, then bundles the workflows so that no worker has to at start-up.
import { spawnSync } from 'node:child_process';
import { chmodSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';

const require = createRequire(import.meta.url);

const compiler = spawnSync(process.execPath, [require.resolve('typescript/bin/tsc')], { stdio: ['ignore', 2, 2] });
if (compiler.status !== 0) process.exit(1);

const { code } = await bundleWorkflowCode({
  workflowsPath: require.resolve('../dist/workflows/index.js'),
  workflowInterceptorModules: [require.resolve('../dist/workflows/interceptors.js')],
  logger: new DefaultLogger('WARN'),
});
writeFileSync('dist/workflow-bundle.js', code);
chmodSync('dist/cli/main.js', 0o755);
writeFileSync('dist/.built', '');
