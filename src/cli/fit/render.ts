import { chunk, distinct } from '../../domain/collections';
import type { Evaluation } from '../../domain/fit/evaluation';
import type { Verdict } from '../../domain/fit/judge';
import { BACKEND_NAMES } from '../../domain/fit/launch';
import type { EvaluationReport } from '../../domain/fit/report';
import { countOf, formatBytes, sum } from '../../domain/numbers';
import { type Cell, paint, plain, shellWord, table } from '../terminal';

const COLOURS = { fits: 'green', tight: 'yellow', no: 'red', unknown: 'gray' } as const satisfies Record<
  Verdict,
  string
>;
const BAR_WIDTH = 48;
const PARTS = [
  { key: 'weightsBytes', name: 'weights', mark: '█', colour: 'blue' },
  { key: 'kvBytes', name: 'cache', mark: '▓', colour: 'cyan' },
  { key: 'overheadBytes', name: 'overhead', mark: '▒', colour: 'magenta' },
] as const;
const NOTES_SHOWN = 20;
const WIDTH_OF_A_FILE = 160;

const labelOf = ({ name, model }: Evaluation): string => name ?? model;
const tokens = (count: number): string => count.toLocaleString('en');
const needOf = ({ perCard }: Evaluation): number => sum(PARTS.map(({ key }) => perCard[key] ?? 0));

/** The parts of one card's load, drawn against a mark at what the engine may use. */
function barOf(result: Evaluation): string[] {
  const { perCard } = result;
  const [needBytes, budgetBytes] = [needOf(result), perCard.budgetBytes];
  if (budgetBytes === null || perCard.weightsBytes === null) return [];
  const cellsOf = (bytes: number): number => Math.round((bytes / Math.max(needBytes, budgetBytes)) * BAR_WIDTH);
  const parts = PARTS.filter(({ key }) => perCard[key]);
  const cells: string[] = [];
  let drawnBytes = 0;
  for (const { key, mark, colour } of parts) {
    drawnBytes += perCard[key] ?? 0;
    while (cells.length < cellsOf(drawnBytes)) cells.push(paint(colour, mark));
  }
  while (cells.length < BAR_WIDTH) cells.push(paint('gray', '·'));
  cells.splice(cellsOf(budgetBytes), 0, paint('bold', '│'));
  return [
    `${cells.join('')}  ${formatBytes(needBytes)} of ${formatBytes(budgetBytes)} usable${result.cards > 1 ? ', per card' : ''}`,
    parts
      .map(({ key, name, mark, colour }) => `${paint(colour, mark)} ${name} ${formatBytes(perCard[key] ?? 0)}`)
      .join('   '),
  ];
}

function clusterLines({ clusters = [], reasons }: Evaluation): [string, string][] {
  return clusters.flatMap(({ cluster, verdict, resourceClaim, placement, schedulingMessages }) => {
    const where = placement
      .map(({ worker, gpus }) => `${worker} (${gpus.length > 0 ? `GPU ${gpus.join(', ')}` : 'CPU'})`)
      .join(', ');
    const claim =
      resourceClaim && `${formatBytes(resourceClaim.vram)} of VRAM and ${formatBytes(resourceClaim.ram)} of RAM`;
    const messages = schedulingMessages.filter((message) => !reasons.includes(message));
    return [claim ? `${verdict} on ${where}, claiming ${claim}` : verdict, ...messages].map(
      (line, at): [string, string] => [at === 0 ? `cluster ${cluster}` : '', line],
    );
  });
}

function detailOf(result: Evaluation): string {
  const { target, verdict, backend, cards, maxModelLen, longestContext, reasons, counterOffers, launchFlags } = result;
  const setup =
    backend && !result.error
      ? ` (${BACKEND_NAMES[backend]}, ${countOf(cards, 'card')}, ${tokens(maxModelLen)} tokens)`
      : '';
  const labelled = (label: string, lines: string[]): [string, string][] =>
    lines.map((line, at) => [at === 0 ? label : '', line]);
  // The bar says all that the first reason of a fit does.
  const rows = [
    ...labelled('why', reasons.slice(result.compatible && !result.cpuLayers ? 1 : 0)),
    ...labelled(
      'would work',
      counterOffers.map(({ message }) => message),
    ),
    ...labelled('longest', result.compatible && longestContext ? [`${tokens(longestContext)} tokens`] : []),
    ...labelled('launch', launchFlags.length > 0 ? [launchFlags.map(shellWord).join(' ')] : []),
    ...clusterLines(result),
    ...labelled(
      'defaults',
      Object.keys(result.defaultSpec ?? {}).some((key) => key !== 'backend')
        ? [JSON.stringify(result.defaultSpec)]
        : [],
    ),
    ...labelled('warning', result.warnings),
  ];
  const width = Math.max(...rows.map(([label]) => label.length));
  const lines = [
    ...barOf(result),
    ...rows.map(([label, text]) => `${paint('gray', plain(label).padEnd(width))}  ${plain(text)}`),
  ];
  const heading = `${paint('bold', plain(`${labelOf(result)} on ${target}`))}: ${paint(COLOURS[verdict], verdict)}${setup}`;
  return [heading, ...lines.map((line) => `  ${line}`)].join('\n');
}

/** Where the names of the GPUs would make it too wide, the columns are numbered and a key goes below. */
function gridOf(models: Evaluation[][]): string {
  const targets = (models[0] ?? []).map(({ target }) => target);
  const cellOf = ({ verdict, compatible, cards }: Evaluation): Cell => ({
    text: `${verdict === 'unknown' ? '?' : verdict}${compatible && cards > 1 ? ` x${cards}` : ''}`,
    style: COLOURS[verdict],
  });
  const labels = models.map(([first]) => (first ? labelOf(first) : ''));
  const rows = models.map((results, at) => [labels[at], ...results.map(cellOf)]);
  const width = Math.max(...labels.map(({ length }) => length)) + sum(targets.map(({ length }) => length + 2));
  if (width <= (process.stdout.columns || WIDTH_OF_A_FILE)) return table(['model', ...targets], rows);
  const key = chunk(
    targets.map((target, at) => `${String(at + 1).padStart(2)} ${plain(target)}`.padEnd(26)),
    4,
  );
  return [
    table(['model', ...targets.map((_, at) => String(at + 1))], rows),
    '',
    ...key.map((line) => line.join('').trimEnd()),
  ].join('\n');
}

/** For each model, why a verdict is unknown, and what would work where it came closest to fitting. */
function notesOf(results: Evaluation[]): string[] {
  const unknowns = results.filter(({ verdict }) => verdict === 'unknown').flatMap(({ reasons }) => reasons);
  const [miss] = results
    .filter(({ verdict }) => verdict === 'no')
    .sort((a, b) => (b.perCard.budgetBytes ?? 0) - (a.perCard.budgetBytes ?? 0));
  const offers = miss?.counterOffers.map(({ message }) => message).join('; or ');
  const refusal = miss && `on ${miss.target}, ${offers ? `this would work: ${offers}` : miss.reasons.join('; ')}`;
  const notes = distinct([...unknowns, ...(refusal ? [refusal] : []), ...results.flatMap(({ warnings }) => warnings)]);
  const label = labelOf(results[0] as Evaluation);
  return notes.map((note) => (note.startsWith(label) ? note : `${label}: ${note}`));
}

const DETAILS_SHOWN = 4;

export function renderReport({ results, models: count, counts }: EvaluationReport): string {
  if (count === 1 && results.length <= DETAILS_SHOWN) return results.map(detailOf).join('\n\n');
  const totals = Object.entries(counts)
    .filter(([, total]) => total > 0)
    .map(([verdict, total]) => `${total} ${verdict}`)
    .join(', ');
  const models = chunk(results, results.length / count);
  const allNotes = models.flatMap(notesOf);
  // What is said of a GPU is the same for every model.
  const ofGpus = (note: string): string => note.replace(/^.*?: (?=the memory of )/, '');
  const notes = distinct(allNotes.map(ofGpus)).map(plain);
  const more = notes.length > NOTES_SHOWN ? [`... and ${notes.length - NOTES_SHOWN} more; --json prints them all`] : [];
  const body = count === 1 ? barsOf(results) : gridOf(models);
  return [body, [...notes.slice(0, NOTES_SHOWN), ...more].join('\n'), totals].filter(Boolean).join('\n\n');
}

function barsOf(results: Evaluation[]): string {
  const width = Math.max(...results.map(({ target }) => target.length));
  const lines = results.map((result) => {
    const verdict = paint(COLOURS[result.verdict], result.verdict.padEnd('unknown'.length));
    return `${plain(result.target).padEnd(width)}  ${verdict}  ${barOf(result)[0] ?? ''}`.trimEnd();
  });
  const [first] = results as [Evaluation];
  const legend = results.map(barOf).find(({ length }) => length > 0)?.[1] ?? '';
  return [paint('bold', plain(labelOf(first))), ...lines, `${' '.repeat(width + 11)}${legend}`.trimEnd()].join('\n');
}
