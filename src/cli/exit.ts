export const EXIT_FAILED = 1;
export const EXIT_USAGE = 2;

/** Ends the process once its output is written, whatever connections are still retrying in the background. */
export async function exit(code: number): Promise<never> {
  await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write('', done))));
  process.exit(code);
}
