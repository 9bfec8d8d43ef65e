import type { z } from 'zod';
import { InputError } from '../../domain/errors';
import { parseModelReference } from '../../domain/model-reference';
import { hasFailed, type SubmitReport, type SubmitResult } from '../../domain/submission/report';
import { submitInputSchema } from '../../domain/submission/requests';
import { gpuFinder } from '../../runtime/gpu-names';
import { loadSettings } from '../../runtime/settings/load';
import { readSubmissionList } from '../../runtime/submission-list';
import type { Handler } from '../command';
import { checkFlags } from '../flags';
import { runningTarget, withSession } from '../open-session';
import { say } from '../terminal';
import { describeReport } from './view';

type Input = z.input<typeof submitInputSchema>;
type Flags = Omit<Input, 'models' | 'rows' | 'uploadIds' | 'gpus'> & { gpu?: string[]; file?: string };

/** A list this short goes into the run's input, where the UI shows it. */
const MAX_INLINE_ROWS = 200;

export const submit: Handler<Flags> = async (models, { config, json, file, gpu = [], ...flags }) => {
  void json;
  const settings = await loadSettings(config);
  const { execute = false, list } = flags;
  const gpuNamed = gpuFinder(settings);
  const input = checkFlags(submitInputSchema, { ...flags, models, gpus: gpu.map(gpuNamed) });
  for (const model of models) parseModelReference(model, 'modelscope');
  if (models.length > 0 && gpu.length === 0) throw new InputError('name a GPU with --gpu');
  if (flags.wait && !execute) throw new InputError('--wait needs --execute');
  if (models.length === 0 && file === undefined && !list && (!execute || gpu.length > 0))
    throw new InputError('name a model, or pass --file');

  const rules = { gpuNamed, hasDefaultGpus: gpu.length > 0, warn: (message: string) => say(`warning: ${message}`) };
  const rows = file === undefined ? [] : await readSubmissionList(file, rules);
  if (file !== undefined && rows.length === 0) throw new InputError(`${file}: the list has no rows`);

  const report = await withSession(settings, { durable: execute, usesPlatform: execute }, async (session) => {
    const given = rows.length > MAX_INLINE_ROWS ? { uploadIds: await session.upload(rows) } : { rows };
    const result = await session.run<SubmitResult>('submitModels', { ...input, ...given }, { label: 'submit' });
    const { truncated, ...report } = result;
    return truncated ? { ...report, ...(await session.readDocument<SubmitReport>(report.reportId)) } : report;
  });
  const hasDispatcher = runningTarget(settings) !== undefined;
  return { json: report, text: () => describeReport(report, hasDispatcher), failed: hasFailed(report) };
};
