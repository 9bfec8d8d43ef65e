/** What the `progress` query answers and what a long activity puts in its heartbeat. */
export interface Progress {
  /** The step, in words for a person. */
  stage: string;
  /** What the step is working on, such as a model or an account. */
  subject?: string;
  done?: number;
  total?: number;
  /** Absent: `done` and `total` count items. */
  unit?: 'bytes';
  ratePerSecond?: number;
  secondsLeft?: number;
}

/** The stage while a cleanup's plan waits for a person. */
export const AWAITING_APPROVAL = 'waiting for approval';
