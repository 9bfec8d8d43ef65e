import type { Simulation } from './simulation';

/** What each act of the demo has to work with. A server and a worker are already up. */
export interface DemoStage extends Simulation {
  /** A heading and a sentence for the viewer. */
  narrate(title: string, sentence: string): void;
  /** Shows `modelyard ...` and runs it as a user would. Throws unless it exits with `expectedCode`. */
  run(args: string[], expectedCode?: number): Promise<void>;
}

export type DemoAct = (stage: DemoStage) => Promise<void>;
