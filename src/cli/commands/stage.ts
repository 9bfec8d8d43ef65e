import type { Command } from 'commander';

export function registerStage(program: Command): void {
  void program;
}
