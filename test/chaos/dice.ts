import { createHash } from 'node:crypto';

/** Repeatable choices. Each name gives a sequence of its own, so one user's timing cannot change another's draws. */
export function diceFor(seed, name) {
  let draws = 0;
  const below = (limit) => createHash('sha256').update(`${seed}/${name}/${draws++}`).digest().readUInt32BE() % limit;
  return { below, pick: (choices) => choices[below(choices.length)] };
}
