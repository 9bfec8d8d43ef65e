import type { Command } from 'commander';

export function registerBlocks(program: Command): void {
  void program;
}
