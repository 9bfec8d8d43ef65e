import type { Command } from 'commander';

export function registerVolume(program: Command): void {
  void program;
}
