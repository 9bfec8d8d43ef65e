import fc from 'fast-check';
import { classifyLog } from '../../src/domain/history/failure-log';

const NOT_SUPPORTED = "Model architectures ['FooForCausalLM'] are not supported for now.";
const REFUSALS = [
  [`ValueError: ${NOT_SUPPORTED} Supported architectures: ['LlamaForCausalLM']`, 'architectures', ['FooForCausalLM']],
  ["Model architectures ['AModel', 'BModel'] are not supported for now", 'architectures', ['AModel', 'BModel']],
  [
    'ValueError: FooForCausalLM has no vLLM implementation and the Transformers implementation is not compatible with vLLM.',
    'architectures',
    ['FooForCausalLM'],
  ],
  ['Model architecture FooForCausalLM was supported in vLLM until v0.9.2', 'architectures', ['FooForCausalLM']],
  [
    'FooForCausalLM has no SGlang implementation and the Transformers implementation is not compatible with SGLang.',
    'architectures',
    ['FooForCausalLM'],
  ],
  [
    'The checkpoint has model type `foo_moe` but Transformers does not recognize this architecture.',
    'model_type',
    ['foo_moe'],
  ],
  [
    "Unrecognized configuration class <class 'transformers.models.foo.configuration_foo.FooConfig'> for this kind of AutoModel: AutoModelForCausalLM.",
    'config_class',
    ['FooConfig'],
  ],
  ['Unrecognized configuration class FooConfig for this kind of AutoModel', 'config_class', ['FooConfig']],
  ["error loading model architecture: unknown model architecture: 'foo-2'", 'model_type', ['foo-2']],
  [
    'unsupported model type: foo_moe;\nplease check whether a folder of that name is in atb_llm.models',
    'model_type',
    ['foo_moe'],
  ],
];

test.each(REFUSALS)('"%s" is a refused architecture', (log, kind, names) => {
  expect(classifyLog(log)).toMatchObject({ cause: 'architecture', refusal: { kind, names } });
});

test.each([
  ['FooForCausalLM has no vLLM implementation, falling back to Transformers implementation.', 'unclassified'],
  ['FooForCausalLM has no SGLang implementation, falling back to Transformers implementation.', 'unclassified'],
  ["Supported architectures: ['LlamaForCausalLM']", 'unclassified'],
  ['unsupported model type: foo', 'unclassified'],
  ['RuntimeError: Engine core initialization failed. See root cause above.', 'unclassified'],
  ["Model architectures ['FooForCausalLM'] failed to be inspected.", 'engine_import'],
  [`Ignore import error when loading sglang.srt.models.foo. No module named 'bar'\n${NOT_SUPPORTED}`, 'engine_import'],
  [`OSError: No space left on device\n${NOT_SUPPORTED}`, 'infrastructure'],
  ["unknown pre-tokenizer type: 'foo'", 'tokenizer'],
  ['RuntimeError: NPU out of memory. Tried to allocate 1.16 GiB', 'out_of_memory'],
  ['No available memory for the cache blocks.\nEngine core initialization failed', 'out_of_memory'],
  ['Not enough memory. Please try to increase --mem-fraction-static.', 'out_of_memory'],
  ['error loading model: unable to allocate CANN0 buffer', 'out_of_memory'],
  ['cudaMalloc failed: out of memory', 'out_of_memory'],
  ['cudaMalloc failed: out of memory\nfailed to allocate buffer for kv cache', 'context_too_long'],
  ['Free memory on device (3/64 GiB) on startup is less than desired GPU memory utilization', 'infrastructure'],
  ...['ImagePullBackOff', 'ErrImagePull', 'FailedScheduling', 'Evicted', 'OOMKilled', 'exit code 137'].map((log) => [
    log,
    'infrastructure',
  ]),
  ...['Temporary failure in name resolution', 'Connection timed out', 'Address already in use'].map((log) => [
    log,
    'infrastructure',
  ]),
  ['exec: "vllm": executable file not found in $PATH', 'template'],
  ['error: unrecognized arguments: --foo', 'template'],
  [' \n', 'no_log'],
])('%j proves nothing of the architecture: %s', (log, cause) => {
  expect(classifyLog(log).cause).toBe(cause);
  expect(classifyLog(log).refusal).toBeUndefined();
});

test.each([
  ['max seq len (8192) is larger than the maximum number of tokens that can be stored in KV cache (3664).', 3664],
  [
    '4 GiB KV cache is needed, which is larger than the available KV cache memory. the estimated maximum model length is 2048.',
    2048,
  ],
  ['max_model_len (65536) is greater than the derived max_model_len (max_position_embeddings=32768.0 or', 32768],
])('"%s" gives the length that fits', (log, fittingLength) => {
  expect(classifyLog(log)).toMatchObject({ cause: 'context_too_long', fittingLength });
});

test('the excerpt is the telling line, without colours', () => {
  const log = `loading\r\n\x1b[1;36m(pid=7)\x1b[0;0m ${NOT_SUPPORTED}\r\nEngine core initialization failed`;
  expect(classifyLog(log).excerpt).toBe(`(pid=7) ${NOT_SUPPORTED}`);
});

test("an import error in another model's module does not hide a refusal", () => {
  expect(classifyLog(`Ignore import error when loading sglang.srt.models.bar.\n${NOT_SUPPORTED}`).cause).toBe(
    'architecture',
  );
});

test('letter case, line prefixes and surrounding noise never change a refusal', () => {
  const noise = fc.string({ maxLength: 300 });
  fc.assert(
    fc.property(fc.constantFrom(...REFUSALS), noise, noise, ([log, kind, names], before, after) => {
      const { refusal, excerpt } = classifyLog(`${before}\nERROR 12-25 [core.py:1] ${log.toUpperCase()}\n${after}`);
      expect(refusal).toEqual({ kind, names: names.map((name) => name.toUpperCase()) });
      expect(excerpt.length).toBeLessThanOrEqual(400);
    }),
    { seed: 1 },
  );
});

test.each(['a', 'Model architectures [', 'unsupported model type: a', 'Unrecognized configuration class a.'])(
  'a megabyte of %j is unclassified',
  (piece) => expect(classifyLog(piece.repeat(1e6 / piece.length)).cause).toBe('unclassified'),
);
