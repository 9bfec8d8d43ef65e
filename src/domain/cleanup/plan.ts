import { compareTaskIds } from '../task-id';
import type { AgeFindings } from './age-rule';
import type { ArchitectureFindings } from './architecture-rule';
import type { Candidate, TaskSummary } from './candidate';
import type { MemoryFindings } from './memory-rule';
import { type Survey, taskKey } from './survey';

/** How one kind of lookup went: how many gave their fact, and why each of the others did not. */
export interface LookupTally {
  complete: number;
  errors: Record<string, string>;
}

export type MemoryScan = MemoryFindings & { sizes: LookupTally };
export type ArchitectureScan = ArchitectureFindings & {
  configs: LookupTally;
  catalogs: Record<string, string[]>;
  catalogErrors: Record<string, string>;
};
export type AgeScan = AgeFindings & { ages: LookupTally };

export interface Scans {
  memory: MemoryScan;
  architecture: ArchitectureScan;
  age: AgeScan;
}

export interface Plan extends Scans, Pick<Survey, 'nowMs' | 'policy' | 'accounts'> {
  activeScanned: number;
  uniqueModels: number;
  /** One for each task, by account and id. */
  candidates: Candidate[];
}

export const byAccountAndId = (left: TaskSummary, right: TaskSummary): number =>
  left.accountIndex - right.accountIndex || compareTaskIds(left.taskId, right.taskId);

/** A task that two rules name keeps the first one's reason, and gains what the second one knows. */
function mergeCandidates({ memory, architecture, age }: Scans): Candidate[] {
  const merged = new Map<string, Candidate>();
  for (const candidate of [...memory.candidates, ...architecture.candidates, ...age.candidates]) {
    const first = merged.get(taskKey(candidate));
    const known = Object.fromEntries(Object.entries(candidate).filter(([, value]) => value !== null));
    const cleanupReasons = [...(first?.cleanupReasons ?? []), candidate.reason];
    merged.set(taskKey(candidate), { ...(first ? { ...known, ...first } : candidate), cleanupReasons });
  }
  return [...merged.values()].sort(byAccountAndId);
}

export function planStops({ nowMs, policy, accounts, tasks }: Survey, scans: Scans): Plan {
  return {
    nowMs,
    policy,
    accounts,
    activeScanned: tasks.length,
    uniqueModels: new Set(tasks.map((task) => task.modelId)).size,
    ...scans,
    candidates: mergeCandidates(scans),
  };
}
