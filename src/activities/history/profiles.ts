import pLimit from 'p-limit';
import { type ModelProfile, profileOfConfig } from '../../domain/blocks';
import { DAY_MS } from '../../domain/duration';
import { formatModelReference, isRepositoryId, type ModelReference } from '../../domain/model-reference';
import { MIB } from '../../domain/numbers';
import { ServiceError } from '../../runtime/service-error';
import type { Attempt } from '../attempt';
import type { Services } from '../services';

const CACHE_KIND = 'history-profile';
const CACHE_LIFETIME_MS = 7 * DAY_MS;
const PARALLEL_READS = 12;

/** Empty when the model has no config to read; undefined when the hub may yet give it. */
async function fetchProfile(
  { hubs }: Services,
  model: ModelReference,
  signal: AbortSignal,
): Promise<ModelProfile | undefined> {
  if (!isRepositoryId(model.repository)) return {};
  try {
    const bytes = await hubs[model.hub].readFile({ ...model, path: 'config.json', maxBytes: 4 * MIB, signal });
    return profileOfConfig({ ...(JSON.parse(new TextDecoder().decode(bytes)) as object) });
  } catch (error) {
    if (error instanceof SyntaxError) return {};
    if (error instanceof ServiceError) return error.isTransient ? undefined : {};
    throw error;
  }
}

/** The architectures of models that the ledger has none for, by formatted reference. */
export async function lookUpProfiles(
  services: Services,
  models: readonly ModelReference[],
  { signal, report }: Attempt,
): Promise<Map<string, ModelProfile>> {
  const { cache } = services.store;
  const wanted = new Map(models.map((model) => [formatModelReference(model), model]));
  await cache.trim(CACHE_KIND, { sinceMs: Date.now() - CACHE_LIFETIME_MS });
  const cached = await cache.getMany<ModelProfile>(CACHE_KIND, [...wanted.keys()], 0);
  const missing = [...wanted].filter(([key]) => !cached.has(key));

  const fetched = new Map<string, ModelProfile>();
  await pLimit(PARALLEL_READS).map(missing, async ([key, model]) => {
    const profile = await fetchProfile(services, model, signal);
    if (profile) fetched.set(key, profile);
    report({ stage: 'reading model configs', done: fetched.size, total: missing.length });
  });
  await cache.putMany(CACHE_KIND, fetched);
  return new Map([...[...cached].map(([key, { value }]) => [key, value] as const), ...fetched]);
}
