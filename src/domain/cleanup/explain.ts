import { countOf } from '../numbers';
import { type Candidate, type MemoryEvidence, REASONS } from './candidate';
import type { Reported } from './report';

const gib = (amount: number): string => `${Number(amount.toFixed(1))} GiB`;

export function explainMemory(evidence: MemoryEvidence): string {
  const { loadableWeightsGiB: weights, weightsRequiredGiB: weightsRequired, repositorySizeGiB, requiredGiB } = evidence;
  const need =
    weights === undefined || weightsRequired === undefined
      ? `${gib(repositorySizeGiB)} of files need ${gib(requiredGiB)}`
      : `${gib(weights)} of weights need ${gib(weightsRequired)}`;
  return `${need} of ${gib(evidence.gpuCapacityGiB)}`;
}

/** A stop's rule, and the numbers behind it, in words. */
export function explainStop(candidate: Candidate | Reported<Candidate>): { rule: string; numbers: string } {
  switch (candidate.reason) {
    case REASONS.memory:
      return { rule: 'too large', numbers: explainMemory(candidate) };
    case REASONS.architecture: {
      const architecture = candidate.architectureSignature.replace(/^\w+:/, '');
      const failures = candidate.architectureBlockEvidenceCount;
      const evidence = failures > 0 ? ` (${countOf(failures, 'failure')})` : '';
      return { rule: 'blocked', numbers: `${architecture} on ${candidate.evaluatedFrameworks.join(', ')}${evidence}` };
    }
    case REASONS.age: {
      const { queuePosition, queueThreshold, modelLastModified } = candidate;
      const numbers = `position ${queuePosition} is past ${queueThreshold}; updated ${modelLastModified.slice(0, 10)}`;
      return { rule: 'old model', numbers };
    }
  }
}
