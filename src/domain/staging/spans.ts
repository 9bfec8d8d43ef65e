import { sum } from '../numbers';

/** The bytes from `start` up to but not including `end`. A list of spans is sorted, and no two touch. */
export type Span = readonly [start: number, end: number];

export function withSpan(spans: readonly Span[], [start, end]: Span): Span[] {
  if (end <= start) return [...spans];
  const before = spans.filter((span) => span[1] < start);
  const after = spans.filter((span) => span[0] > end);
  const touched = spans.slice(before.length, spans.length - after.length);
  return [...before, [Math.min(start, touched[0]?.[0] ?? start), Math.max(end, touched.at(-1)?.[1] ?? end)], ...after];
}

/** The parts of a span that `spans` do not cover. */
export function gapsIn([start, end]: Span, spans: readonly Span[]): Span[] {
  const gaps: Span[] = [];
  let position = start;
  for (const [from, to] of [...spans, [end, end] as const]) {
    if (Math.min(from, end) > position) gaps.push([position, Math.min(from, end)]);
    position = Math.max(position, to);
  }
  return gaps;
}

export const bytesIn = (spans: readonly Span[]): number => sum(spans.map(([start, end]) => end - start));
