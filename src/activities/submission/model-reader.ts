import { MetadataError, type ModelFacts } from '../../domain/fit/facts';
import { readFacts } from '../../domain/fit/read-facts';
import type { SubmissionRequest } from '../../domain/submission/requests';
import type { HubFile, Hubs } from '../../hubs/hub';
import { ServiceError } from '../../runtime/service-error';

interface Repository {
  listing: HubFile[];
  lastModifiedMs?: number;
}

function once<Value>(made: Map<string, Value>, key: unknown[], make: () => Value): Value {
  const value = made.get(key.join('|')) ?? make();
  made.set(key.join('|'), value);
  return value;
}

/** Reads each model's default branch once, however many GPUs it is asked for on. */
export class ModelReader {
  private readonly repositories = new Map<string, Promise<Repository>>();
  private readonly facts = new Map<string, Promise<ModelFacts>>();

  constructor(
    private readonly hubs: Hubs,
    private readonly isLastTry: boolean,
    private readonly signal: AbortSignal,
  ) {}

  /** Only the listing must succeed: it proves that the model exists. Without the rest, its fit or age is unknown. */
  async read(request: SubmissionRequest, file?: string): Promise<Repository & { facts: ModelFacts }> {
    const hub = this.hubs[request.hub];
    const at = { repository: request.model, signal: this.signal };
    const repository = await once(this.repositories, [hub.name, request.model], async () => {
      const [listing, lastModifiedMs] = await Promise.all([
        hub.listFiles(at),
        hub.lastModifiedMs(at).catch((error: unknown) => void this.tolerate(error)),
      ]);
      return { listing, lastModifiedMs };
    });

    const unreadable = (error: unknown): never => {
      throw new MetadataError(this.tolerate(error).message);
    };
    const format = request.framework === 'llamacpp' ? 'gguf' : undefined;
    const facts = await once(this.facts, [hub.name, request.model, format, file], () =>
      readFacts(
        {
          listing: repository.listing,
          readWhole: (path, maxBytes) => hub.readFile({ ...at, path, maxBytes }).catch(unreadable),
          readRange: (path, firstByte, length) =>
            hub
              .readFile({ ...at, path, range: { firstByte, lastByte: firstByte + length - 1 }, maxBytes: length })
              .catch(unreadable),
          mustWait: () => this.signal.aborted,
        },
        { format, file },
      ),
    );
    return { ...repository, facts };
  }

  private tolerate(error: unknown): ServiceError {
    if (error instanceof ServiceError && (this.isLastTry || !error.isTransient)) return error;
    throw error;
  }
}
