import type { ModelFacts } from '../../domain/fit/facts';
import type { ModelFiles } from '../../domain/fit/model-files';
import { readFacts, type WeightsChoice } from '../../domain/fit/read-facts';
import type { Hub, RepositoryAt } from '../../hubs/hub';
import { ServiceError } from '../../runtime/service-error';

/** Throws a ServiceError when the hub fails or refuses. What is wrong with the model's own files is in the facts. */
export async function readHubFacts(hub: Hub, at: RepositoryAt, choice: WeightsChoice): Promise<ModelFacts> {
  const files: ModelFiles = {
    listing: await hub.listFiles(at),
    readWhole: (path, maxBytes) => hub.readFile({ ...at, path, maxBytes }),
    readRange: (path, firstByte, length) =>
      hub.readFile({ ...at, path, range: { firstByte, lastByte: firstByte + length - 1 } }),
    mustWait: (error) =>
      at.signal?.aborted === true || (error instanceof ServiceError && error.kind === 'rate_limited'),
  };
  return readFacts(files, choice);
}
