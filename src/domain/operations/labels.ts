import { distinct } from '../collections';
import { parseModelReference } from '../model-reference';

/** Search attributes of the type KeywordList. A server need not have any of them. */
export const SEARCH_ATTRIBUTES = ['ModelyardAccount', 'ModelyardModel', 'ModelyardGpu'] as const;
export type SearchAttribute = (typeof SEARCH_ATTRIBUTES)[number];

/** The Temporal memo that is true while a run waits for a person. Unlike a query, it can be read with no worker. */
export const AWAITS_APPROVAL_MEMO = 'awaitsApproval';

/** The fields in which the inputs of our workflows name accounts, models and GPUs. */
export interface Labelled {
  account?: string;
  accounts?: string[];
  models?: string[];
  repository?: string;
  gpus?: string[];
  rows?: { model: string; gpu?: string }[];
  /** A ledger entry's: `pair:model|gpu`. */
  id?: string;
}

/** Temporal refuses a value of more than 2 KiB, and the run then stalls. */
const MAX_VALUE_BYTES = 1800;
const MAX_VALUES = 100;

function repositoryOf(reference: string): string | undefined {
  try {
    return parseModelReference(reference, 'huggingface').repository;
  } catch {
    return undefined;
  }
}

function firstThatFit(values: (string | undefined)[]): string[] {
  let bytes = 0;
  // No character takes more than six bytes in JSON, and most take one.
  const sizeOf = (value: string): number => value.replace(/[^\w ./-]/g, '......').length + 3;
  const keywords = distinct(values.flatMap((value) => value?.toLowerCase() || []));
  return keywords.filter((value) => (bytes += sizeOf(value)) <= MAX_VALUE_BYTES);
}

/** What a run can be found by, in lower case. Of a long list, only the first entries. */
export function labelsOf(input: Labelled): Record<SearchAttribute, string[]> {
  const [, model, gpu] = /^pair:([^|]+)\|(.+)$/.exec(input.id ?? '') ?? [];
  const rows = (input.rows ?? []).slice(0, MAX_VALUES);
  const references = [...(input.models ?? []).slice(0, MAX_VALUES), ...rows.map((row) => row.model)];
  return {
    ModelyardAccount: firstThatFit([input.account, ...(input.accounts ?? [])]),
    ModelyardModel: firstThatFit([model, input.repository, ...references.map(repositoryOf)]),
    ModelyardGpu: firstThatFit([gpu, ...(input.gpus ?? []), ...rows.map((row) => row.gpu)]),
  };
}
