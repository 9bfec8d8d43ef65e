import type { ModelFacts } from '../../domain/fit/facts';
import { readFacts, type WeightsChoice } from '../../domain/fit/read-facts';
import type { Hub, HubFile, RepositoryAt } from '../../hubs/hub';
import { ServiceError } from '../../runtime/service-error';

export interface HubModel {
  commit: string;
  listing: HubFile[];
  facts: ModelFacts;
}

/** Reads a model at a commit that is already pinned. */
export async function readCommit(
  hub: Hub,
  { commit, ...repository }: RepositoryAt & { commit: string },
  choice: WeightsChoice,
): Promise<HubModel> {
  const at = { ...repository, revision: commit };
  const listing = await hub.listFiles(at);
  const facts = await readFacts(
    {
      listing,
      readWhole: (path, maxBytes) => hub.readFile({ ...at, path, maxBytes }),
      readRange: (path, firstByte, length) =>
        hub.readFile({ ...at, path, range: { firstByte, lastByte: firstByte + length - 1 }, maxBytes: length }),
      mustWait: (error) =>
        at.signal?.aborted === true || (error instanceof ServiceError && error.kind === 'rate_limited'),
    },
    choice,
  );
  return { commit, listing, facts };
}

/** Throws a ServiceError when the hub fails or refuses. What is wrong with the model's own files is in the facts. */
export async function readHubModel(hub: Hub, at: RepositoryAt, choice: WeightsChoice = {}): Promise<HubModel> {
  const { commit } = await hub.pinRevision(at);
  return readCommit(hub, { ...at, commit }, choice);
}
