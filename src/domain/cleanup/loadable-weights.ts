import { z } from 'zod';
import { checkpointSets, ggufSets, type ListedFile, type WeightSet } from '../weights';

/** One way to load the model. */
export interface WeightOption {
  bytes: number;
  paths: string[];
}

/** Every set of weights that some engine could be given. Indexed sets are still to be narrowed. */
export function loadableSets(listing: readonly ListedFile[]): WeightSet[] {
  const checkpoints = checkpointSets(listing);
  // Beside safetensors, a .bin or .pt file is some small extra, unless it has the name of a checkpoint.
  const isLoadable = ({ format, files }: WeightSet, position: number): boolean =>
    position === 0 || format === 'safetensors' || files.some(({ path }) => path.startsWith('pytorch_model'));
  return [...checkpoints.filter(isLoadable), ...ggufSets(listing)];
}

/** The named file's set, else the smallest. Undefined when there is none. */
export function smallestLoadBytes(options: readonly WeightOption[], file?: string | null): number | undefined {
  const eligible = file ? options.filter(({ paths }) => paths.includes(file)) : options;
  return eligible.length > 0 ? Math.min(...eligible.map(({ bytes }) => bytes)) : undefined;
}

const dtypeKeys = { dtype: z.string().nullish().catch(null), torch_dtype: z.string().nullish().catch(null) };
const dtypeSchema = z.object({ ...dtypeKeys, text_config: z.object(dtypeKeys).nullish().catch(null) });

/** The dtype that a parsed `config.json` names, if any. */
export function dtypeIn(config: unknown): string | undefined {
  const { dtype, torch_dtype: torchDtype, text_config: text } = dtypeSchema.safeParse(config).data ?? {};
  return dtype ?? torchDtype ?? text?.dtype ?? text?.torch_dtype ?? undefined;
}
