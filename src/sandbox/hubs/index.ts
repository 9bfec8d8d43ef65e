import type { SandboxServer } from '../server';
import { Catalog, type SandboxModel } from './catalog';
import { Downloads } from './downloads';
import { SandboxHuggingFace } from './huggingface';
import { SandboxModelScope } from './modelscope';
import { DEFAULT_SETTINGS, type SandboxHubSettings } from './settings';
import { SandboxStorage } from './storage';

export type { SandboxModel } from './catalog';
export type { SandboxFile } from './content';

type ServerName = 'huggingface' | 'modelscope' | 'storage';

export interface SandboxHubOptions extends Partial<SandboxHubSettings> {
  /** For all three servers. Each has a `latencyMs` of its own to change later. */
  latencyMs?: number;
  host?: string;
  ports?: Partial<Record<ServerName, number>>;
}

interface AddedModel {
  commit: string;
  /** The bytes that the hubs serve for a file, held in memory. */
  contentOf: (path: string) => Buffer;
}

export interface SandboxHubs extends Record<ServerName, SandboxServer> {
  settings: SandboxHubSettings;
  /** Adds a model, or a new head to one of that name; its earlier commits stay readable. */
  addModel: (model: SandboxModel) => AddedModel;
  removeModel: (repository: string) => void;
  /** Bytes of a file handed to connections so far, by any of the servers. Without a path, of the whole repository. */
  bytesServed: (repository: string, path?: string) => number;
  stop: () => Promise<void>;
}

/** Simulates Hugging Face, ModelScope and their storage host, each on its own port, over one catalog. */
export async function startSandboxHubs(options: SandboxHubOptions = {}): Promise<SandboxHubs> {
  const { latencyMs = 0, host, ports, ...chosen } = options;
  const settings = { ...DEFAULT_SETTINGS, ...chosen };
  const catalog = new Catalog();
  const downloads = new Downloads(settings);
  const storage = new SandboxStorage(settings, downloads);
  const parts = { settings, catalog, downloads, storage };
  const servers = { huggingface: new SandboxHuggingFace(parts), modelscope: new SandboxModelScope(parts), storage };
  const stop = async (): Promise<void> => void (await Promise.all(Object.values(servers).map((each) => each.stop())));
  try {
    for (const [name, server] of Object.entries(servers)) {
      server.latencyMs = latencyMs;
      await server.start({ host, port: ports?.[name as ServerName] });
    }
  } catch (error) {
    await stop();
    throw error;
  }
  return {
    ...servers,
    settings,
    addModel(model) {
      const { commit, files } = catalog.add(model);
      const contentOf = (path: string): Buffer => {
        const file = files.get(path);
        if (!file) throw new Error(`${model.repository} has no file ${path}`);
        return Buffer.concat([...file.pieces()]);
      };
      return { commit, contentOf };
    },
    removeModel: (repository) => catalog.remove(repository),
    bytesServed: (repository, path) => downloads.bytesServed(repository, path),
    stop,
  };
}
