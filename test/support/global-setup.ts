import { createRequire } from 'node:module';

/** One real Temporal server for the whole run. Test files keep apart by task queue. */
export default async function setUp() {
  const { startEmbeddedServer } = createRequire(__filename)('../../dist/runtime/temporal/embedded-server.js');
  globalThis.temporalServer = await startEmbeddedServer({ say: console.error });
  process.env.TEST_TEMPORAL_ADDRESS = globalThis.temporalServer.address;
}
