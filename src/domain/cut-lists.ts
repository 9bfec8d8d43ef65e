const MAX_ENTRIES = 200;
const MAX_CHARACTERS = 300_000;

/** A workflow's result: its report with the long lists cut, and the id under which the store has it whole. */
export type Published<Report> = Report & { reportId: string; truncated: boolean };

function firstEntries<Entry>(entries: Entry[]): Entry[] {
  let characters = 0;
  return entries
    .slice(0, MAX_ENTRIES)
    .filter((entry) => (characters += JSON.stringify(entry).length) <= MAX_CHARACTERS);
}

function cut(value: unknown): unknown {
  if (typeof value !== 'object' || value === null) return value;
  const entries: unknown[] = Array.isArray(value) ? value : Object.entries(value);
  const kept = firstEntries(entries);
  if (kept.length === entries.length) return value;
  return Array.isArray(value) ? kept : Object.fromEntries(kept as [string, unknown][]);
}

/** A report with its top-level lists and maps cut to their first entries, so that it fits a workflow's result. */
export function cutLists<Report extends object>(report: Report): Report & { truncated: boolean } {
  const fields = Object.entries(report).map(([key, value]: [string, unknown]) => ({ key, value, kept: cut(value) }));
  return {
    ...(Object.fromEntries(fields.map(({ key, kept }) => [key, kept])) as Report),
    truncated: fields.some(({ value, kept }) => kept !== value),
  };
}
