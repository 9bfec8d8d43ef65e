import { setTimeout as sleep } from 'node:timers/promises';
import { WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import { textOf } from '../support/history-text';
import { GPU, TASK_QUEUE } from './world';

const POLL_MS = 700;

/** What a team would ask of the product, through a server that comes and goes. */
export class Work {
  /** The sound models that a run with `execute` was asked to submit. */
  asked = [];

  constructor({ world, rig, judge, signal, note }) {
    Object.assign(this, { world, judge, signal, note, workflows: rig.client.workflow });
  }

  /** All four kinds of work at once, with runs that overlap on purpose. */
  underFaults({ cleanups }) {
    const models = this.ask('asked/sound-1', 'asked/sound-2', 'asked/sound-3', 'asked/sound-4');
    const [first, second] = this.world.snapshots.map(({ repository }) => repository);
    return Promise.all([
      this.submit('submit', { models, account: 'open' }),
      this.submit('submit-again', { models: models.slice(1, 3), account: 'open' }),
      this.run('stage', 'stageModels', { models: [`hf:${first}`] }),
      this.learnThenClean(cleanups, [`hf:${first}`, `ms:${second}`]),
    ]);
  }

  async learnThenClean(cleanups, references) {
    const [sync] = await Promise.all([this.run('sync', 'syncHistory', {}), this.run('preview', 'cleanupQueue', {})]);
    this.world.publish('queued/revived');
    this.judge.allowStops();
    const doomed = ['asked/oversized', ...(sync?.blocksInForce ? ['asked/unsupported'] : [])].map(this.world.publish);
    await Promise.all([
      ...Array.from({ length: cleanups }, (_, at) => this.run(`cleanup-${at + 1}`, 'cleanupQueue', { execute: true })),
      this.submit('submit-more', {
        models: [...doomed, ...this.ask('asked/sound-5', 'asked/sound-6')],
        account: 'open',
      }),
      this.run('stage-more', 'stageModels', { models: references }),
    ]);
  }

  /** Nobody wakes the dispatcher or repeats a request: what is in the backlog must go by itself. */
  drain() {
    return this.until(async () => (await this.list('ExecutionStatus = "Running"')).length === 0);
  }

  /** The next scheduled runs, which must leave nothing undone. */
  async afterFaults() {
    await this.run('last-sync', 'syncHistory', {});
    this.judge.checkArchive();
    await this.run('last-cleanup', 'cleanupQueue', { execute: true });
  }

  async histories() {
    const read = async ({ workflowId, runId }) => [
      `the history of ${workflowId}`,
      textOf(await this.workflows.getHandle(workflowId, runId).fetchHistory()),
    ];
    return this.until(async () => Promise.all((await this.list()).map(read)));
  }

  ask(...models) {
    this.asked.push(...models);
    return models.map(this.world.publish);
  }

  submit(workflowId, input) {
    return this.run(workflowId, 'submitModels', { ...input, gpus: [GPU], framework: 'vllm', execute: true });
  }

  async run(workflowId, type, input) {
    const options = { workflowId, taskQueue: TASK_QUEUE, args: [input], workflowIdReusePolicy: 'REJECT_DUPLICATE' };
    await this.until(() =>
      this.workflows.start(type, options).catch((error) => error instanceof WorkflowExecutionAlreadyStartedError),
    );
    const handle = this.workflows.getHandle(workflowId);
    const status = await this.until(async () => {
      const { name } = (await handle.describe()).status;
      return name !== 'RUNNING' && name;
    });
    this.note(`${workflowId} ${status.toLowerCase()}`);
    if (status === 'COMPLETED') return this.until(() => handle.result());
    this.judge.find('unfinished', await handle.result().catch((error) => `${workflowId}: ${error.cause ?? error}`));
  }

  async list(query) {
    const runs = [];
    for await (const run of this.workflows.list({ query })) runs.push(run);
    return runs;
  }

  async until(check) {
    for (;;) {
      const value = await check().catch(() => undefined);
      if (value) return value;
      await sleep(POLL_MS, undefined, { signal: this.signal });
    }
  }
}
