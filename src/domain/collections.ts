export const distinct = <T>(values: Iterable<T>): T[] => [...new Set(values)];

/** Groups in order of first appearance. `Map.groupBy` needs Node 21. */
export function groupBy<T, Key>(values: Iterable<T>, keyOf: (value: T) => Key): Map<Key, T[]> {
  const groups = new Map<Key, T[]>();
  for (const value of values) {
    const key = keyOf(value);
    const group = groups.get(key);
    if (group) group.push(value);
    else groups.set(key, [value]);
  }
  return groups;
}

export function countBy<T>(
  values: readonly T[],
  keyOf: (value: T) => string,
  weightOf: (value: T) => number = () => 1,
): Record<string, number> {
  const counts = new Map<string, number>();
  for (const value of values) {
    const key = keyOf(value);
    counts.set(key, (counts.get(key) ?? 0) + weightOf(value));
  }
  return Object.fromEntries(counts);
}

export function chunk<T>(values: readonly T[], size: number): T[][] {
  return Array.from({ length: Math.ceil(values.length / size) }, (_, at) => values.slice(at * size, (at + 1) * size));
}

/** Orders text the same way in every locale. */
export const compareText = (left: string, right: string): number => (left < right ? -1 : Number(left > right));

/** Looks up a key that came from outside, where `constructor` must not find Object's own. */
export const ownValue = <T>(record: Readonly<Record<string, T>>, key: string): T | undefined =>
  Object.hasOwn(record, key) ? record[key] : undefined;
