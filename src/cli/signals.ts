import { exit, EXIT_FAILED } from './exit';

const SIGNALS = ['SIGINT', 'SIGTERM'] as const;
/** `npm start` passes on a Ctrl-C that the terminal has already sent to us. */
const ECHO_MS = 500;

/** Calls `listener` at the first Ctrl-C or SIGTERM, and ends the process at the second. Gives the way to stop. */
export function onInterrupt(listener: () => void): () => void {
  let firstMs: number | undefined;
  const handle = (): void => {
    if (firstMs === undefined) listener();
    else if (Date.now() - firstMs > ECHO_MS) void exit(EXIT_FAILED);
    firstMs ??= Date.now();
  };
  for (const signal of SIGNALS) process.on(signal, handle);
  return () => SIGNALS.forEach((signal) => process.off(signal, handle));
}

export const interrupted = (): Promise<void> => new Promise((resolve) => onInterrupt(resolve));
