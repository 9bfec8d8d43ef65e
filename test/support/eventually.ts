import { setTimeout as sleep } from 'node:timers/promises';

/** Waits until `check` gives something truthy without throwing, and returns it. */
export async function eventually(check, timeoutMs = 60_000) {
  const deadlineMs = Date.now() + timeoutMs;
  let failure;
  while (Date.now() < deadlineMs) {
    try {
      const value = await check();
      if (value) return value;
    } catch (error) {
      failure = error;
    }
    await sleep(50);
  }
  throw failure ?? new Error(`never became true: ${check}`);
}
