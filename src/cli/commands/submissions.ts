import type { Command } from 'commander';

export function registerSubmissions(program: Command): void {
  void program;
}
