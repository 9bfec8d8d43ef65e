import { MIB } from '../../domain/numbers';
import type { SandboxReply } from '../../sandbox/server';
import type { DemoAct } from './act';

const REPOSITORY = 'demo/Pocket-Chat-30M';
const SHARDS = ['model-00001-of-00002.safetensors', 'model-00002-of-00002.safetensors'];

/** The reply with its first byte changed. Its pieces are shared, so that one is copied. */
async function* flipFirstByte(pieces: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let isFirst = true;
  for await (const piece of pieces) {
    yield isFirst ? Buffer.concat([Buffer.of(~piece.readUInt8(0)), piece.subarray(1)]) : piece;
    isFirst = false;
  }
}

export const stagingAct: DemoAct = async (stage) => {
  const { hubs } = stage;
  const config = { architectures: ['Qwen3ForCausalLM'], max_position_embeddings: 8192 };
  hubs.addModel({
    repository: REPOSITORY,
    files: [
      { path: 'config.json', content: JSON.stringify(config) },
      { path: 'tokenizer.json', content: '{}' },
      ...SHARDS.map((path) => ({ path, sizeBytes: 30 * MIB })),
      { path: 'pytorch_model.bin', sizeBytes: 60 * MIB },
      { path: 'modeling_pocket.py', content: 'import os' },
    ],
  });
  hubs.storage.addFault({ when: /model-00001/, times: 1, answer: 'drop' });
  hubs.storage.addFault({
    when: /model-00002/,
    times: 1,
    async answer(serve) {
      const reply = (await serve()) as SandboxReply;
      return { ...reply, body: flipFirstByte(reply.body as AsyncIterable<Buffer>) };
    },
  });

  stage.narrate(
    'Stage a model',
    'The hub drops a connection and flips a byte, so one shard is fetched twice. The pickle and the code stay behind.',
  );
  await stage.run(['stage', REPOSITORY]);
  await stage.run(['volume', 'verify']);
};
