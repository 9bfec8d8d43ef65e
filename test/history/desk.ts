import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { report } from '../../src/cli/history/report';
import { exportArchive, importFiles } from '../../src/cli/history/transfer';
import { withStore } from '../../src/cli/with-store';
import { temporaryFolder } from '../support/cleanups';

export const jsonLines = (records) => records.map((record) => `${JSON.stringify(record)}\n`).join('');

/** An empty store, and the commands that need no server, run in this process. */
export function createDesk(settings = {}) {
  const folder = temporaryFolder();
  let files = 0;
  const write = (text) => {
    const path = join(folder, `file-${(files += 1)}`);
    writeFileSync(path, text);
    return path;
  };
  const config = write(JSON.stringify({ stateDir: join(folder, 'state'), ...settings }));
  const run = (command, flags = {}, args = []) => command(args, { config, ...flags });
  return {
    folder,
    write,
    run,
    withStore: (work) => withStore({ config }, work),
    async import({ tasks, ledger, limit }) {
      const fileOf = (records) => records && [write(jsonLines(records))];
      return (await run(importFiles, { archive: fileOf(tasks), ledger: fileOf(ledger), limit })).json;
    },
    report: async (flags) => (await run(report, flags)).json,
    archive: async () => (await run(exportArchive)).json.records,
  };
}

export const recordStop = async (store, evidence) => {
  const sender = { runId: 'run-1', account: 'main' };
  await store.receipts.recordSending(sender, [{ modelId: 'acme/m', gpuType: 'gpu', ...evidence }]);
  await store.receipts.settle(sender, [evidence.taskId], 'stopped');
};
