import { setTimeout as sleep } from 'node:timers/promises';

/**
 * Counts the replies that a server has under way, and answers 429 beyond `limit`.
 * Requests after the first `alone` are held until `expected` overlap, however slowly they come.
 */
export function watchConcurrency(server, { limit = Infinity, expected = 0, alone = 0 }) {
  const seen = { now: 0, most: 0, refused: 0, count: 0 };
  const answer = async (serve) => {
    if (seen.now >= limit) return ((seen.refused += 1), { status: 429 });
    const isHeld = (seen.count += 1) > alone;
    seen.most = Math.max(seen.most, (seen.now += 1));
    do await sleep(25);
    while (isHeld && seen.most < expected);
    seen.now -= 1;
    return serve();
  };
  server.addFault({ answer });
  return seen;
}
