import type { LedgerEntry, Pair } from '../../domain/submission/ledger';
import type { AccountClient } from '../../platform/account-client';
import { listPair } from './queue';

/** Among the entries of one pair, a submission that was made by other means. */
export function duplicateInLedger(entries: readonly LedgerEntry[]): string | undefined {
  const other = entries.find(({ origin }) => origin !== 'modelyard');
  return other && `already submitted by other means${other.taskId ? `, as task ${other.taskId}` : ''}`;
}

/** Anyone's task for the pair counts, however it ended: what the platform calls a duplicate is not published. */
export async function duplicateOnPlatform(
  client: AccountClient,
  pair: Pair,
  signal: AbortSignal,
): Promise<string | undefined> {
  const [[task], results] = await Promise.all([
    listPair(client, pair, false, signal),
    client.lookUpModel(pair.model, signal),
  ]);
  if (task) return `already on the platform as task ${task.taskId}${task.status ? ` (${task.status})` : ''}`;
  const hasResult = [...results].some(([gpu, runs]) => gpu.toLowerCase() === pair.gpu.toLowerCase() && runs.length > 0);
  return hasResult ? 'already on the platform, which has a result for it on this GPU' : undefined;
}
