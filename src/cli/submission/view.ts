import { distinct } from '../../domain/collections';
import { describePause, type Pause, type SubmissionItem, type SubmissionState } from '../../domain/submission/ledger';
import { countStates, type SubmitReport } from '../../domain/submission/report';
import { type Cell, paint, plain, table } from '../terminal';
import { HOW_TO_SEND } from './wake';

const MAX_PREVIEWS = 20;
const COLOURS: Partial<Record<SubmissionState, 'green' | 'yellow' | 'red'>> = {
  planned: 'green',
  submitted: 'green',
  unconfirmed: 'yellow',
  refused: 'red',
  conflict: 'red',
  failed: 'red',
};

const stateCell = ({ state }: SubmissionItem): Cell => ({ text: state, style: COLOURS[state] ?? 'reset' });

const tally = (items: readonly SubmissionItem[]): string =>
  Object.entries(countStates(items))
    .map(([state, count]) => `${count} ${state}`)
    .join(', ');

const paragraphs = (...parts: (string | false)[]): string => parts.filter(Boolean).join('\n\n');

/** Leaves out the columns that no row fills. */
function tableOf(items: readonly SubmissionItem[], columns: Record<string, (item: SubmissionItem) => Cell>): string {
  const filled = Object.entries(columns).filter(([, cellOf]) => items.some((item) => cellOf(item) !== undefined));
  return table(
    filled.map(([title]) => title),
    items.map((item) => filled.map(([, cellOf]) => cellOf(item))),
  );
}

export function describeItems(items: readonly SubmissionItem[], pauses: readonly Pause[]): string {
  const rows = tableOf(items, {
    Model: ({ model }) => model,
    GPU: ({ gpu }) => gpu,
    State: stateCell,
    Account: ({ account }) => account,
    Task: ({ taskId }) => taskId,
    Why: ({ reason, notBefore }) => (notBefore ? `${reason}; next try at ${notBefore}` : reason),
  });
  const footer = [
    items.length > 0 ? `${tally(items)}.` : 'No submissions.',
    ...pauses.map(
      (pause) => `Note: ${plain(describePause(pause))}${pause.until ? '' : '. `modelyard resume` lifts it'}.`,
    ),
    items.some(({ state }) => state === 'unconfirmed') &&
      'Look for each unconfirmed one on the platform, then run `modelyard submissions resolve` with --task-id or --resend.',
  ];
  return paragraphs(items.length > 0 && rows, footer.filter(Boolean).join('\n'));
}

function describePlan({ model, gpu, templateId = '', notes = [], configParams = '' }: SubmissionItem): string {
  const lines = [
    ...notes,
    `configParams, from ${templateId}:`,
    ...configParams
      .trimEnd()
      .split('\n')
      .map((line) => `  ${line}`),
  ];
  return [paint('bold', plain(`${model} on ${gpu}`)), ...lines.map((line) => `  ${plain(line)}`)].join('\n');
}

function describePreview({ items }: SubmitReport): string {
  const planned = items.filter(({ state }) => state === 'planned');
  const rows = tableOf(items, {
    Model: ({ model }) => model,
    GPU: ({ gpu }) => gpu,
    State: stateCell,
    Framework: ({ framework }) => framework,
    Fit: ({ verdict }) => verdict,
    Context: ({ maxModelLen }) => maxModelLen,
    Score: ({ score, sampleSize }) => (sampleSize === undefined ? score : `${score} (n=${sampleSize})`),
    Why: ({ reason }) => reason,
  });
  const builtIn = distinct(planned.map(({ templateId }) => templateId)).some((id) => id?.startsWith('builtin:'));
  return paragraphs(
    ...planned.slice(0, MAX_PREVIEWS).map(describePlan),
    planned.length > MAX_PREVIEWS && `... and ${planned.length - MAX_PREVIEWS} more; --json prints them all`,
    builtIn && 'The built-in templates are unverified on most cards; submission.templates replaces them.',
    items.length > 0 && rows,
    `${tally(items) || 'No models'}. This was a preview: nothing was sent or kept. Add --execute to submit.`,
  );
}

export function describeReport(report: SubmitReport, hasDispatcher: boolean): string {
  if (report.dryRun) return describePreview(report);
  const next = hasDispatcher
    ? 'The dispatcher sends the rest as soon as it can.'
    : `The rest is kept: ${HOW_TO_SEND}, and --wait stays until it has all gone.`;
  return describeItems(report.items, report.pauses) + (report.counts.waiting ? `\n${next}` : '');
}
