import { checkpointSets, ggufSets } from '../weights';
import { type ModelFacts, NO_FACTS } from './facts';
import type { ModelFiles } from './model-files';
import { readCheckpoint } from './read-checkpoint';
import { readGguf } from './read-gguf';

export interface WeightsChoice {
  /** Which to take where a repository has both. Absent: the checkpoint. */
  format?: ModelFacts['format'];
  /** The GGUF model to take. Absent: the smallest. */
  file?: string;
}

/** Reads a config, an index and a header at most, and never the weights. */
export async function readFacts(files: ModelFiles, { format, file }: WeightsChoice): Promise<ModelFacts> {
  const [checkpoint] = checkpointSets(files.listing);
  const ggufs = ggufSets(files.listing);
  // GGUF repositories often carry a stray .bin file, and no config to go with it.
  const isLoadable = checkpoint && files.listing.some(({ path }) => path === 'config.json');
  if (file !== undefined || (ggufs.length > 0 && (format === 'gguf' || !isLoadable))) {
    return { ...NO_FACTS, ...(await readGguf(files, ggufs, file)) };
  }
  if (checkpoint) return { ...NO_FACTS, ...(await readCheckpoint(files, checkpoint)) };
  const problem = 'there are no weights that an engine loads: no safetensors, .bin or .pt files at the top, no GGUF';
  return { ...NO_FACTS, problem };
}
