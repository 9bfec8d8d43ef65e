import { explainMemory, explainStop } from '../../domain/cleanup/explain';
import type { CleanupReport } from '../../domain/cleanup/report';
import { groupBy } from '../../domain/collections';
import { countOf } from '../../domain/numbers';
import { type Cell, paint, plain, table } from '../terminal';

type Task = Pick<
  CleanupReport['cleanupCandidates'][number],
  'accountIndex' | 'taskId' | 'modelId' | 'gpuType' | 'status'
>;

const TASK_HEAD = ['Account', 'Task', 'Model', 'GPU', 'Status'];
const MAX_MODELS_NAMED = 3;
const MAX_CAUSES_NAMED = 8;

const SPARED = { weights_fit: 'its weights fit', weights_unknown: 'weights unknown', running: 'it is running' };
const CHANGES: Record<string, string> = {
  task_started_running: 'it has started',
  not_in_renewed_plan: 'the renewed plan does not name it',
};

const section = (title: string, body: string): string => `${paint('bold', title)}\n${body}`;
const bullets = (lines: string[]): string => lines.map((line) => `  ${plain(line)}`).join('\n');

function taskCells({ accountIndex, taskId, modelId, gpuType, status }: Task, accountNames: string[]): Cell[] {
  const marked: Cell = status === 'running' ? { text: 'RUNNING', style: 'yellow' } : status;
  return [accountNames[accountIndex - 1], taskId, modelId, gpuType, marked];
}

export function stopTable(title: string, tasks: CleanupReport['cleanupCandidates'], accountNames: string[]): string {
  const rows = tasks.map((task) => [...taskCells(task, accountNames), ...Object.values(explainStop(task))]);
  return rows.length > 0 ? section(title, table([...TASK_HEAD, 'Reason', 'Numbers'], rows, 500)) : '';
}

function keptTables({ suspectedOomTasks, policyNoLongerAppliesTasks, accountNames }: CleanupReport): string[] {
  const suspects = suspectedOomTasks.map((task) => [
    ...taskCells(task, accountNames),
    `${SPARED[task.keptBecause]}: ${explainMemory(task)}`,
  ]);
  const withdrawn = policyNoLongerAppliesTasks.map((task) => [
    ...taskCells({ ...task, status: task.recheckedStatus }, accountNames),
    CHANGES[task.policyChangeReason] ?? `it has moved up to position ${task.recheckedQueuePosition}`,
  ]);
  const kept = (title: string, rows: Cell[][], maxRows: number): string =>
    rows.length > 0 ? section(title, table([...TASK_HEAD, 'Kept because'], rows, maxRows)) : '';
  return [kept('Withdrawn at the recheck', withdrawn, 100), kept('Large repositories that are kept', suspects, 10)];
}

/** A host that is down fails every lookup in the same words, so those are said once. */
function lookupFailures(errors: Record<string, string>[]): string[] {
  const byCause = groupBy(
    errors.flatMap((byName) => Object.entries(byName)),
    ([, cause]) => cause,
  );
  const lines = [...byCause].map(([cause, failures]) => {
    const names = failures.slice(0, MAX_MODELS_NAMED).map(([name]) => name);
    const more = failures.length > names.length ? ` and ${failures.length - names.length} more` : '';
    return cause.includes(names.join()) ? cause : `${names.join(', ')}${more}: ${cause}`;
  });
  const unnamed = lines.length - MAX_CAUSES_NAMED;
  return [...lines.slice(0, MAX_CAUSES_NAMED), ...(unnamed > 0 ? [`${unnamed} more are in the report`] : [])];
}

function missingFacts(report: CleanupReport): string {
  const { skipped, architecturePolicySkipped: architecture, agePolicySkipped: age } = report;
  const unknowns: [number, string][] = [
    [skipped.repositorySizeUnknown, 'the model’s size is unknown'],
    [skipped.gpuCapacityUnknown, 'the GPU’s memory is unknown (add it under `gpus`)'],
    [architecture.submissionContextUnknown, 'the task type is unknown, so no block applies'],
    [architecture.submissionContextMismatch, 'the context names another model or GPU'],
    [architecture.frameworkCatalogUnknown, 'the framework is unknown (see `platform.frameworks`)'],
    [
      Object.keys(report.architectureModelConfigErrors).length && architecture.modelArchitectureUnknown,
      'the architecture is unknown',
    ],
    [age.modelAgeUnknown, 'the model’s age is unknown'],
  ];
  const lines = [
    ...unknowns.filter(([count]) => count > 0).map(([count, why]) => `${countOf(count, 'task')}: ${why}`),
    ...lookupFailures([
      report.repositorySizeErrors,
      report.architectureModelConfigErrors,
      report.architectureFrameworkCatalogErrors,
      report.modelAgeErrors,
    ]),
  ];
  return lines.length > 0 ? section('Kept for lack of facts', bullets(lines)) : '';
}

/** What went wrong, for standard error. */
export function warningsOf({ listingErrors, stopErrors, unconfirmedTasks, accountNames }: CleanupReport): string[] {
  const incomplete = Object.entries(listingErrors).map(([index, errors]) => {
    const causes = new Set(errors.map((error) => error.replace(/^(waiting|running): /, '')));
    return `warning: the listing of account ${accountNames[Number(index) - 1]} is incomplete: ${[...causes].join('; ')}`;
  });
  const failed = stopErrors.map(({ accountIndex, taskIds, error, details = [] }) => {
    const tasks = taskIds?.length ? ` (tasks ${taskIds.join(', ')})` : '';
    return `error: account ${accountNames[accountIndex - 1]}: ${[error, ...details].join('; ')}${tasks}`;
  });
  const unconfirmed = unconfirmedTasks.map(({ taskId }) => taskId).join(', ');
  return [
    ...incomplete,
    ...failed,
    ...(unconfirmed ? [`warning: a stop was sent, with no known outcome, for ${unconfirmed}`] : []),
  ];
}

function conclusion(report: CleanupReport, command: string): string {
  const { outcome, cleanupCandidateCount: planned, cancelledCount, noLongerActiveCount, maxStops } = report;
  if (planned === 0) return report.failure ? 'Nothing was stopped.' : 'Nothing to stop.';
  if (outcome === 'previewed') {
    const review = planned > (maxStops ?? Infinity) ? ' --review' : '';
    return `This was a preview. To stop ${countOf(planned, 'task')}, run:\n  ${command} --execute${review}`;
  }
  if (outcome === 'rejected') return 'The plan was rejected. Nothing was stopped.';
  if (outcome === 'review_expired') return 'Nobody approved the plan in time. Nothing was stopped.';
  const ended = noLongerActiveCount > 0 ? ` ${noLongerActiveCount} had ended already.` : '';
  return `${outcome === 'cancelled' ? 'Cancelled. ' : ''}Stopped ${cancelledCount} of ${countOf(planned, 'planned task')}.${ended}`;
}

/** `command` is the command as it was typed, to build the next one from. */
export function renderReport(report: CleanupReport, command: string): string {
  const { accounts, activeScanned, uniqueModels, accountNames, outcome } = report;
  const wasCarriedOut = outcome === 'executed' || outcome === 'cancelled';
  return [
    `${countOf(activeScanned, 'active task')} in ${countOf(accounts, 'account')}, over ${countOf(uniqueModels, 'model')}.`,
    wasCarriedOut
      ? stopTable('Stopped', report.cancelledTasks, accountNames)
      : stopTable('Would stop', report.cleanupCandidates, accountNames),
    ...keptTables(report),
    missingFacts(report),
    conclusion(report, command),
  ]
    .filter(Boolean)
    .join('\n\n');
}
