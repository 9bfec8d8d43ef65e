import { countBy } from '../collections';
import type { Published } from '../cut-lists';
import { itemOfEntry, type LedgerEntry, type Pause, type SubmissionItem, type SubmissionState } from './ledger';

export interface SubmitReport {
  dryRun: boolean;
  counts: Partial<Record<SubmissionState, number>>;
  pauses: Pause[];
  items: SubmissionItem[];
}

export type SubmitResult = Published<SubmitReport>;

const BAD_STATES: SubmissionState[] = ['refused', 'conflict', 'unconfirmed', 'failed'];

/** A checked item with what has become of it since. */
export function itemNow(item: SubmissionItem, entry: LedgerEntry | undefined, waitingFor?: string): SubmissionItem {
  if (entry?.origin !== 'modelyard' || item.state === 'refused') return item;
  const now = { ...item, ...itemOfEntry(entry) };
  return now.state === 'waiting' ? { ...now, reason: now.reason ?? (waitingFor || undefined) } : now;
}

export const countStates = (items: readonly SubmissionItem[]): SubmitReport['counts'] =>
  countBy(items, ({ state }) => state);

export const reportOf = (items: SubmissionItem[], pauses: Pause[], execute: boolean): SubmitReport => ({
  dryRun: !execute,
  counts: countStates(items),
  pauses,
  items,
});

/** Waiting is no failure, unless it is for a person to mend an account. */
export function hasFailed({ counts, pauses }: SubmitReport): boolean {
  const isBroken = pauses.some(({ cause, until }) => until === null && cause !== 'manual');
  return BAD_STATES.some((state) => counts[state]) || (isBroken && Boolean(counts.waiting));
}
