const MAX_ENTRIES = 200;

function cut(value: unknown): unknown {
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.length > MAX_ENTRIES ? value.slice(0, MAX_ENTRIES) : value;
  const entries = Object.entries(value);
  return entries.length > MAX_ENTRIES ? Object.fromEntries(entries.slice(0, MAX_ENTRIES)) : value;
}

/** A report with its top-level lists and maps cut to their first entries, so that it fits a workflow's result. */
export function cutLists<Report extends object>(report: Report): Report & { truncated: boolean } {
  const fields = Object.entries(report).map(([key, value]: [string, unknown]) => ({ key, value, kept: cut(value) }));
  return {
    ...(Object.fromEntries(fields.map(({ key, kept }) => [key, kept])) as Report),
    truncated: fields.some(({ value, kept }) => kept !== value),
  };
}
