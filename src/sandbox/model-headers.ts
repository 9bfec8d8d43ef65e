type GgufScalar = string | number | boolean;

function uint(value: number, width: 4 | 8): Buffer {
  const bytes = Buffer.alloc(8);
  bytes.writeBigUInt64LE(BigInt(value));
  return bytes.subarray(0, width);
}

function typeOf(value: GgufScalar | undefined): number {
  if (typeof value === 'number') return !Number.isInteger(value) ? 6 : value < 2 ** 32 ? 4 : 10;
  return typeof value === 'boolean' ? 7 : 8;
}

function encode(value: GgufScalar): Buffer {
  if (typeof value === 'string') return Buffer.concat([uint(Buffer.byteLength(value), 8), Buffer.from(value)]);
  if (typeof value === 'boolean') return Buffer.of(Number(value));
  return Number.isInteger(value) ? uint(value, value < 2 ** 32 ? 4 : 8) : Buffer.from(Float32Array.of(value).buffer);
}

/** The start of a GGUF file with this metadata, in this order, and no tensors. */
export function ggufHeader(metadata: Record<string, GgufScalar | GgufScalar[]>): Buffer {
  const entries = Object.entries(metadata).map(([key, value]) =>
    Buffer.concat(
      Array.isArray(value)
        ? [encode(key), uint(9, 4), uint(typeOf(value[0]), 4), uint(value.length, 8), ...value.map(encode)]
        : [encode(key), uint(typeOf(value), 4), encode(value)],
    ),
  );
  return Buffer.concat([Buffer.from('GGUF'), uint(3, 4), uint(0, 8), uint(entries.length, 8), ...entries]);
}

/** Metadata as converters write it: the architecture, its keys under its name, and then the vocabulary. */
export function ggufMetadata(
  architecture: string,
  keys: Record<string, GgufScalar | GgufScalar[]>,
  vocabulary = 2000,
): Record<string, GgufScalar | GgufScalar[]> {
  return {
    'general.architecture': architecture,
    ...Object.fromEntries(Object.entries(keys).map(([key, value]) => [`${architecture}.${key}`, value])),
    'tokenizer.ggml.tokens': Array.from({ length: vocabulary }, (_, at) => `token${at}`),
  };
}

/** The start of a safetensors file that holds one large tensor of this dtype and a float32 norm. */
export function safetensorsHeader(dtype: 'F32' | 'BF16' | 'F16', tensorBytes: number): Buffer {
  const elements = Math.floor(tensorBytes / (dtype === 'F32' ? 4 : 2));
  const json = JSON.stringify({
    __metadata__: { format: 'pt' },
    'model.norm.weight': { dtype: 'F32', shape: [1024], data_offsets: [0, 4096] },
    'model.embed_tokens.weight': { dtype, shape: [elements], data_offsets: [4096, 4096 + tensorBytes] },
  });
  return encode(json);
}
