import pLimit from 'p-limit';
import { asServiceError, ServiceError } from '../runtime/service-error';
import type { Attempt } from './attempt';

const ATTEMPTS = 3;
/** A quota comes back by itself, and each attempt keeps what it got. */
const RATE_LIMITED_ATTEMPTS = 8;
const LONGEST_WAIT_MS = 6 * 60_000;
const SILENT_HOST_FAILURES = 24;

export interface Lookups<Item, Value> {
  stage: string;
  items: readonly Item[];
  concurrency: number;
  fetch: (item: Item) => Promise<Value>;
}

/** Makes many lookups on one host. A failure is that item's result, and a host that is down is not asked for the rest. */
export async function settleEach<Item, Value>(
  attempt: Attempt,
  { stage, items, concurrency, fetch }: Lookups<Item, Value>,
): Promise<[Item, Value | ServiceError][]> {
  let silences: ServiceError[] = [];
  let done = 0;
  const settle = async (item: Item): Promise<Value | ServiceError> => {
    const hostIsDown = silences[SILENT_HOST_FAILURES - 1];
    if (hostIsDown) return hostIsDown;
    const result = await fetch(item).catch(asServiceError);
    const isSilence = result instanceof ServiceError && ['unreachable', 'interrupted'].includes(result.kind);
    silences = isSilence ? [...silences, result] : [];
    attempt.report({ stage, done: (done += 1), total: items.length });
    return result;
  };
  return pLimit(concurrency).map(items, async (item): Promise<[Item, Value | ServiceError]> => [
    item,
    await settle(item),
  ]);
}

/** Whether to hand this error to Temporal for another attempt, rather than go on without what it withheld. */
export function deservesRetry({ number }: Attempt, error: ServiceError): boolean {
  const attempts = error.kind === 'rate_limited' ? RATE_LIMITED_ATTEMPTS : ATTEMPTS;
  return error.isTransient && number < attempts && (error.details.retryAfterMs ?? 0) <= LONGEST_WAIT_MS;
}

/** Fails the attempt while another may cure some of the errors. The last one goes on with what it has. */
export function retryIfCurable(attempt: Attempt, errors: readonly ServiceError[]): void {
  const waitMs = ({ details }: ServiceError): number => details.retryAfterMs ?? 0;
  const [slowest] = errors.filter((error) => deservesRetry(attempt, error)).sort((a, b) => waitMs(b) - waitMs(a));
  if (slowest) throw slowest;
}
