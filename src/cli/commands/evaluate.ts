import type { Command } from 'commander';

export function registerEvaluate(program: Command): void {
  void program;
}
