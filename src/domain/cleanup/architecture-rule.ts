import { type Block, blocksInForce, matchingBlock, type ModelProfile, signaturesOf } from '../blocks';
import { compareText, distinct } from '../collections';
import { sum } from '../numbers';
import { type ArchitectureCandidate, type ArchitectureEvidence, REASONS, summaryOf, zeroCounts } from './candidate';
import { type Facts, modelKey, type QueuedTask, type Survey } from './survey';

const COUNTERS = [
  'submissionContextUnknown',
  'submissionContextMismatch',
  'frameworkContextUnknown',
  'frameworkCatalogUnknown',
  'partiallyBlockedFrameworkSet',
  'modelArchitectureUnknown',
  'noMatchingBlock',
  'runningMatchedProtected',
] as const;
type Counter = (typeof COUNTERS)[number];

export interface ArchitectureFacts {
  profiles: Facts<ModelProfile | null>;
  /** The platform's frameworks, tidied, by `catalogKey`. */
  catalogs: ReadonlyMap<string, string[]>;
}

export interface ArchitectureFindings {
  candidates: ArchitectureCandidate[];
  skipped: Record<Counter, number>;
  blockCount: number;
}

export interface CatalogName {
  gpuType: string;
  taskType: string;
}

export const catalogKey = ({ gpuType, taskType }: CatalogName): string => `${gpuType}|${taskType}`.toLowerCase();

export const tidyCatalog = (frameworks: readonly string[]): string[] =>
  distinct(frameworks.map((name) => name.trim()).filter(Boolean)).sort((left, right) =>
    compareText(left.toLowerCase(), right.toLowerCase()),
  );

const isSame = (left: string, right: string): boolean => left.toLowerCase() === right.toLowerCase();

/** What is known of how a task was submitted. Its context comes before its record. */
function describe({ context = {}, ...record }: QueuedTask) {
  const [modelId, targetGpu] = [context.modelId?.trim(), context.targetGpu?.trim()];
  const { modelType, architectures } = context.modelProfile ?? {};
  return {
    framework: context.framework?.trim() || record.framework,
    taskType: context.taskType?.trim() || record.taskType,
    profile: modelType || architectures?.length ? context.modelProfile : undefined,
    isMismatch: Boolean((modelId && modelId !== record.modelId) || (targetGpu && !isSame(targetGpu, record.gpuType))),
  };
}

/** The configs and catalogs that a block could make matter, and no others. */
export function architectureLookups(survey: Survey): { configs: QueuedTask[]; catalogs: CatalogName[] } {
  const targets = new Set(
    [...blocksInForce(survey.blocks, survey.nowMs).values()].flatMap(({ targetGpu, taskType, framework }) =>
      ['', framework].map((name) => `${targetGpu}|${taskType}|${name}`.toLowerCase()),
    ),
  );
  const configs: QueuedTask[] = [];
  const catalogs = new Map<string, CatalogName>();
  for (const task of survey.tasks) {
    const { framework = '', taskType, profile, isMismatch } = describe(task);
    if (isMismatch || !taskType || !targets.has(`${task.gpuType}|${taskType}|${framework}`.toLowerCase())) continue;
    const catalog = { gpuType: task.gpuType, taskType };
    if (!profile) configs.push(task);
    if (!framework && !catalogs.has(catalogKey(catalog))) catalogs.set(catalogKey(catalog), catalog);
  }
  return { configs, catalogs: [...catalogs.values()] };
}

function blockEvidence(first: Block, matches: Block[]) {
  return {
    architectureSignatures: distinct(matches.map((block) => block.architectureSignature)).sort(compareText),
    architectureSignature: first.architectureSignature,
    architectureMatchType: first.matchType ?? null,
    architectureBlockExpiresAt: first.expiresAt ?? null,
    architectureBlockEvidenceCount: sum(matches.map((block) => block.evidenceCount ?? 0)),
  };
}

/** With no known framework, a task is doomed only if every framework on offer is blocked. */
function judge(
  task: QueuedTask,
  blocks: ReadonlyMap<string, Block>,
  facts: ArchitectureFacts,
): { counted: Counter[]; evidence?: ArchitectureEvidence } {
  const { framework, taskType, profile, isMismatch } = describe(task);
  if (isMismatch) return { counted: ['submissionContextMismatch'] };
  if (!taskType) return { counted: ['submissionContextUnknown'] };
  const signatures = signaturesOf(profile ?? facts.profiles.get(modelKey(task)) ?? {});
  if (signatures.length === 0) return { counted: ['modelArchitectureUnknown'] };

  const counted: Counter[] = framework ? [] : ['frameworkContextUnknown'];
  const frameworks = framework ? [framework] : (facts.catalogs.get(catalogKey({ ...task, taskType })) ?? []);
  if (frameworks.length === 0) return { counted: [...counted, 'frameworkCatalogUnknown'] };
  const matches = frameworks.flatMap(
    (name) => matchingBlock(blocks, { targetGpu: task.gpuType, framework: name, taskType }, signatures) ?? [],
  );
  if (!matches[0]) return { counted: [...counted, 'noMatchingBlock'] };
  if (matches.length < frameworks.length) return { counted: [...counted, 'partiallyBlockedFrameworkSet'] };
  if (task.status === 'running') return { counted: [...counted, 'runningMatchedProtected'] };

  const evidence: ArchitectureEvidence = {
    taskType,
    framework: framework ?? '*',
    architectureMatchScope: framework ? 'exact_framework' : 'all_live_frameworks',
    evaluatedFrameworks: frameworks,
    ...blockEvidence(matches[0], matches),
  };
  return { counted, evidence };
}

export function applyArchitectureRule(survey: Survey, facts: ArchitectureFacts): ArchitectureFindings {
  const blocks = blocksInForce(survey.blocks, survey.nowMs);
  const findings: ArchitectureFindings = { candidates: [], skipped: zeroCounts(COUNTERS), blockCount: blocks.size };
  for (const task of blocks.size > 0 ? survey.tasks : []) {
    const { counted, evidence } = judge(task, blocks, facts);
    for (const counter of counted) findings.skipped[counter] += 1;
    if (evidence) findings.candidates.push({ ...summaryOf(task), ...evidence, reason: REASONS.architecture });
  }
  return findings;
}
