import { equalCards } from '../fit/estimator';
import type { ModelFacts } from '../fit/facts';
import { type Fit, judgeFit, unmeasured } from '../fit/judge';
import { isoTime } from '../time';
import type { Submission } from './ledger';
import type { SubmissionRequest } from './requests';

type Asked = Pick<SubmissionRequest, 'gpu' | 'cards' | 'maxModelLen'> & { framework: string };

/** Below this, a verification's prompt and answer have no room. */
const SHORTEST_USEFUL_CONTEXT = 256;
/** Stands in for a memory that is not known, so that only what no card could load is refused. */
const AMPLE_GIB = 2 ** 20;
/** Some cards are reported to load only the first two. The smallest files are the likeliest to fail on quality. */
const PREFERRED_QUANTISATIONS = [/q8_0/i, /q4_0(?!_)/i, /q4_k_m/i];

/** The flags of the built-in templates, as far as they bear on memory. */
const LAUNCHES = new Map<string, Parameters<typeof judgeFit>[1]>([
  ['vllm', { backend: 'vllm', utilization: 0.9, enforceEager: true }],
  ['sglang', { backend: 'sglang' }],
  ['llamacpp', { backend: 'llamacpp', flashAttention: false }],
]);

/** The fit at the context asked for, or else at the longest that the memory and the model allow. */
export function fitWithCut(facts: ModelFacts, asked: Asked, memoryGiB: number | undefined): Fit {
  const { gpu, framework, cards } = asked;
  const maxModelLen = Math.min(asked.maxModelLen, facts.contextLimit ?? Infinity);
  const launch = LAUNCHES.get(framework);
  if (!launch) return unmeasured('unknown', [`the estimate does not cover ${framework}`], cards, maxModelLen);

  const judge = (tokens: number): Fit =>
    judgeFit(facts, { ...launch, maxModelLen: tokens }, equalCards(cards, memoryGiB ?? AMPLE_GIB));
  const fit = judge(maxModelLen);
  if (!memoryGiB && fit.verdict !== 'no')
    return unmeasured('unknown', [`the memory of ${gpu} is not known`], cards, maxModelLen);
  const longest = fit.longestContext ?? 0;
  return fit.verdict === 'no' && longest >= SHORTEST_USEFUL_CONTEXT ? judge(longest) : fit;
}

/** The GGUF file to send: a preferred one that fits with the whole context, else the largest that does, else the smallest. */
export function chooseQuantisation(facts: ModelFacts, asked: Asked, memoryGiB: number | undefined): string | undefined {
  const wanted = Math.min(asked.maxModelLen, facts.contextLimit ?? Infinity);
  const roomy = facts.quantisations.filter(({ file, bytes }) => {
    const { verdict, maxModelLen } = fitWithCut({ ...facts, file, weightsBytes: bytes }, asked, memoryGiB);
    return maxModelLen === wanted && verdict !== 'no' && verdict !== 'tight';
  });
  const preferred = PREFERRED_QUANTISATIONS.flatMap((name) => roomy.filter(({ file }) => name.test(file)));
  return (preferred[0] ?? (memoryGiB ? roomy.at(-1) : undefined))?.file ?? facts.file;
}

/** Only a `no` refuses: an unknown fit goes on. */
export function launchObjection(
  request: SubmissionRequest,
  framework: string,
  facts: ModelFacts,
  fit: Fit,
): string | undefined {
  if (fit.verdict === 'no') return `does not fit: ${fit.reasons.join('; ')}`;
  const needsFile = framework === 'llamacpp' || request.file !== undefined;
  return needsFile && !facts.file ? (facts.problem ?? 'it has no GGUF file') : undefined;
}

interface Findings {
  facts: ModelFacts;
  fit: Fit;
  framework: string;
  score: number;
  lastModifiedMs?: number;
}

export function submissionOf(
  request: SubmissionRequest,
  { facts, fit, framework, score, lastModifiedMs }: Findings,
): Submission {
  const { model, gpu, hub, taskType, cards, priority, account } = request;
  const { maxModelLen, verdict, reasons } = fit;
  return {
    ...{ model, gpu, hub, framework, taskType, cards, maxModelLen, priority, score },
    file: facts.file ?? null,
    profile: facts.profile,
    lastModified: lastModifiedMs === undefined ? null : isoTime(lastModifiedMs),
    requestedAccount: account ?? null,
    notes: [
      ...(verdict === 'no' ? [] : [`${verdict === 'unknown' ? 'fit unknown' : verdict}: ${reasons.join('; ')}`]),
      ...(maxModelLen < request.maxModelLen
        ? [`context cut from ${request.maxModelLen} to ${maxModelLen} tokens`]
        : []),
    ],
  };
}
