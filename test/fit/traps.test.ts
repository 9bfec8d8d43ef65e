// Verdicts that other estimators got wrong in the field. The listing that times out is in workflow.test.ts.
import { NO_FACTS } from '../../src/domain/fit/facts';
import { GIB } from '../../src/domain/numbers';
import { LLAMA_8B_GGUF_KEYS } from '../../src/sandbox/models';
import { caseOf, checkpoint, evaluateOn, factsOfFiles, gguf, HYBRID_27B, LLAMA_8B, QWEN_72B } from './models';

test('a consolidated file and the shards of the same weights are counted once (gpustack#2257)', async () => {
  const facts = await factsOfFiles({
    'config.json': caseOf(LLAMA_8B).config,
    'consolidated.safetensors': 44.7 * GIB,
    'model-00001-of-00002.safetensors': 22.35 * GIB,
    'model-00002-of-00002.safetensors': 22.35 * GIB,
    'model.safetensors.index.json': {
      weight_map: { a: 'model-00001-of-00002.safetensors', b: 'model-00002-of-00002.safetensors' },
    },
  });
  expect(facts.weightsBytes / GIB).toBeCloseTo(44.7);
  expect(evaluateOn('H100', facts)).toMatchObject({ verdict: 'fits', cards: 1 });
});

test('cards chosen by hand are refused in terms of the smaller of them (gpustack#1613)', async () => {
  const gpus = [{ memoryGiB: 24 }, { memoryGiB: 16 }, { name: 'H100', count: 2 }];
  const spec = { gpu_selector: { gpu_ids: ['box:cuda:0', 'box:cuda:1'] } };
  const result = evaluateOn([{ name: 'box', gpus }], await checkpoint(caseOf(QWEN_72B).config, 75), spec);
  expect(result).toMatchObject({ verdict: 'no', cards: 2, reasons: [expect.stringContaining('on box:1 (16 GiB)')] });
  expect(result.perCard.budgetBytes / GIB).toBeCloseTo(14.4);
});

test('sliding layers are not charged for the whole context (gpustack#2101)', async () => {
  const lengths = { 'attention.key_length': 128, 'attention.value_length': 128, 'attention.sliding_window': 1024 };
  const facts = await gguf(
    'gemma3',
    { ...LLAMA_8B_GGUF_KEYS, ...lengths, block_count: 62, 'attention.head_count_kv': 16 },
    15.4,
  );
  const kvGiB = (spec) => evaluateOn('H100', facts, spec, { maxModelLen: 128_000 }).perCard.kvBytes / GIB;
  expect(kvGiB({})).toBeCloseTo(10.4, 1);
  expect(kvGiB({ backend_parameters: ['--swa-full'] })).toBeCloseTo(60.5, 1);
});

test("a model whose sum fits is refused when one card's share does not (gpustack#1126)", async () => {
  const latent = { 'attention.head_count_kv': 1, 'attention.kv_lora_rank': 512, 'rope.dimension_count': 64 };
  const facts = await gguf('deepseek2', { ...LLAMA_8B_GGUF_KEYS, ...latent, block_count: 61 }, 176);
  const { verdict, perCard } = evaluateOn('RTX-3090', facts, {}, { cards: 8 });
  expect(176 * GIB + (perCard.kvBytes + perCard.overheadBytes) * 8).toBeLessThan(perCard.budgetBytes * 8);
  expect(perCard.weightsBytes / GIB).toBeCloseTo((176 * 8) / 61);
  expect(verdict).toBe('no');
});

test('weights of no known size are unknown, never zero (gpustack#1503)', async () => {
  const unsized = await factsOfFiles({ 'config.json': caseOf(LLAMA_8B).config, 'model.safetensors': null });
  for (const facts of [unsized, { ...NO_FACTS, problem: 'the listing timed out' }]) {
    expect(evaluateOn('H100', facts)).toMatchObject({ verdict: 'unknown', compatible: false, failedCheck: 'metadata' });
  }
});

test('a recurrent hybrid with a small pool is launched with fewer sequences (kaito#2319)', async () => {
  const { verdict, launchFlags, perCard } = evaluateOn('H100', await checkpoint(caseOf(HYBRID_27B).config, 51.7));
  const blocks = (perCard.budgetBytes - perCard.weightsBytes - perCard.overheadBytes) / (784 * 16 * 4096);
  const sequences = Number(launchFlags[launchFlags.indexOf('--max-num-seqs') + 1]);
  expect(verdict).toBe('fits');
  expect(sequences).toBeLessThan(blocks);
  expect(sequences).toBeGreaterThan(blocks / 2);
});

describe('recurrent layers hold no KV cache (lilbee#721)', () => {
  const kvBytes = async (keys) =>
    evaluateOn('H100', await gguf('hybrid', { ...LLAMA_8B_GGUF_KEYS, ...keys }, 16)).perCard.kvBytes;

  test('one layer in four of 64 attends, and the others keep a state', async () => {
    const ssm = { 'ssm.conv_kernel': 4, 'ssm.inner_size': 6144, 'ssm.group_count': 16, 'ssm.state_size': 128 };
    const stateBytes = 4 * (3 * (6144 + 2 * 16 * 128) + 128 * 6144);
    expect(await kvBytes({ ...ssm, block_count: 64, full_attention_interval: 4 })).toBe(
      16 * 4096 * 8192 + 48 * stateBytes,
    );
  });

  test('a list of KV heads that starts with 0 is read layer by layer', async () => {
    expect(await kvBytes({ block_count: 6, 'attention.head_count_kv': [0, 0, 8, 0, 0, 8] })).toBe(2 * 4096 * 8192);
  });
});
