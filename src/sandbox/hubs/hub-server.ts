import { type SandboxRequest, SandboxServer } from '../server';
import type { Catalog } from './catalog';
import type { Downloads } from './downloads';
import type { SandboxHubSettings } from './settings';
import type { SandboxStorage } from './storage';

export interface HubParts {
  settings: SandboxHubSettings;
  catalog: Catalog;
  downloads: Downloads;
  storage: SandboxStorage;
}

export interface QuotaState {
  isExceeded: boolean;
  remaining: number;
  resetSeconds: number;
}

/** What the two simulated hubs have in common: tokens and quotas. */
export abstract class SandboxHub extends SandboxServer {
  private readonly windows = new Map<string, { endsMs: number; used: number }>();

  constructor(protected readonly parts: HubParts) {
    super();
  }

  /** `tolerated`: there is a token, but the sandbox was given none to compare it with. */
  protected tokenOf({ headers }: SandboxRequest): 'none' | 'valid' | 'invalid' | 'tolerated' {
    const { token } = this.parts.settings;
    if (!headers.authorization) return 'none';
    if (token === undefined) return 'tolerated';
    return headers.authorization === `Bearer ${token}` ? 'valid' : 'invalid';
  }

  protected isSignedIn(request: SandboxRequest): boolean {
    return ['valid', 'tolerated'].includes(this.tokenOf(request));
  }

  /** Counts a request. Undefined when no quota is set. */
  protected drawOn(bucket: 'api' | 'resolvers'): QuotaState | undefined {
    const { quota } = this.parts.settings;
    if (!quota) return undefined;
    const nowMs = Date.now();
    const last = this.windows.get(bucket);
    const window = last && nowMs < last.endsMs ? last : { endsMs: nowMs + quota.windowMs, used: 0 };
    this.windows.set(bucket, window);
    window.used += 1;
    return {
      isExceeded: window.used > quota.requests,
      remaining: Math.max(0, quota.requests - window.used),
      resetSeconds: Math.ceil((window.endsMs - nowMs) / 1000),
    };
  }
}
