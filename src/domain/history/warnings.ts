import { UNKNOWN } from './records';
import type { CombinationSummary, Summary } from './summary';

export interface Warning {
  /** The legacy reports' exact text. */
  chinese: string;
  english: string;
}

/** For each GPU, then for each combination, in the order of the groups. */
export function warningsOf(
  gpus: Iterable<[string, Summary]>,
  combinations: readonly CombinationSummary[],
  windowDays: number,
): Warning[] {
  const warnings: Warning[] = [];
  for (const [gpu, { total, failureCount, failureRate, pendingCount, pendingRate }] of gpus) {
    if (total >= 4 && failureRate >= 0.5) {
      warnings.push({
        chinese: `GPU ${gpu} 最近 ${windowDays} 天失败率偏高。`,
        english: `${gpu} fails often: ${failureCount} of ${total} tasks.`,
      });
    }
    if (total >= 4 && pendingRate >= 0.5) {
      warnings.push({
        chinese: `GPU ${gpu} 最近 ${windowDays} 天排队/未知任务占比较高。`,
        english: `${gpu} is slow to answer: ${pendingCount} of ${total} tasks have no verdict yet.`,
      });
    }
  }
  for (const { framework, gpuType, taskType, total, failureCount, failureRate } of combinations) {
    if (framework !== UNKNOWN && total >= 3 && failureRate >= 0.6) {
      warnings.push({
        chinese: `框架 ${framework} 在 ${gpuType} 的任务 ${taskType} 上近期失败集中。`,
        english: `${framework} fails often on ${gpuType} for ${taskType}: ${failureCount} of ${total} tasks.`,
      });
    }
  }
  return warnings;
}
