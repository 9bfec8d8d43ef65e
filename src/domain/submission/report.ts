import { groupBy } from '../collections';
import { cutLists } from '../cut-lists';
import { itemOfEntry, type LedgerEntry, type Pause, type SubmissionItem, type SubmissionState } from './ledger';

export interface SubmitReport {
  dryRun: boolean;
  counts: Partial<Record<SubmissionState, number>>;
  pauses: Pause[];
  items: SubmissionItem[];
}

/** A workflow's result: the report with its items cut, and the id of the whole one. */
export type SubmitResult = SubmitReport & { reportId: string; truncated: boolean };

/** A template may be large, and a result must fit a payload. */
const CONFIGS_IN_RESULT = 20;

const BAD_STATES: SubmissionState[] = ['refused', 'conflict', 'unconfirmed', 'failed'];

/** A checked item with what has become of it since. */
export function itemNow(item: SubmissionItem, entry: LedgerEntry | undefined, waitingFor?: string): SubmissionItem {
  if (entry?.origin !== 'modelyard' || item.state === 'refused') return item;
  const now = { ...item, ...itemOfEntry(entry) };
  return now.state === 'waiting' ? { ...now, reason: now.reason ?? (waitingFor || undefined) } : now;
}

export const countStates = (items: readonly SubmissionItem[]): SubmitReport['counts'] =>
  Object.fromEntries([...groupBy(items, ({ state }) => state)].map(([state, group]) => [state, group.length]));

export const reportOf = (items: SubmissionItem[], pauses: Pause[], execute: boolean): SubmitReport => ({
  dryRun: !execute,
  counts: countStates(items),
  pauses,
  items,
});

export function shortened(report: SubmitReport): Omit<SubmitResult, 'reportId'> {
  const { items, truncated } = cutLists(report);
  return {
    ...report,
    items: items.map((item, at) => (at < CONFIGS_IN_RESULT ? item : { ...item, configParams: undefined })),
    truncated: truncated || items.slice(CONFIGS_IN_RESULT).some(({ configParams }) => configParams),
  };
}

/** Waiting is no failure, unless it is for a person to mend an account. */
export function hasFailed({ counts, pauses }: SubmitReport): boolean {
  const isBroken = pauses.some(({ cause, until }) => until === null && cause !== 'manual');
  return BAD_STATES.some((state) => counts[state]) || (isBroken && Boolean(counts.waiting));
}
