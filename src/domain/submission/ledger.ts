import type { ModelProfile } from '../blocks';
import type { HubName } from '../model-reference';
import { type TaskId, taskIdForReport } from '../task-id';

export const SUBMISSION_STATES = [
  'planned',
  'refused',
  'waiting',
  'held',
  'submitted',
  'conflict',
  'unconfirmed',
  'failed',
  'cancelled',
] as const;
export type SubmissionState = (typeof SUBMISSION_STATES)[number];

/** `sending` lasts from the claim until the outcome is known. Nothing leads from it to a second send but a sure "not created". */
export type EntryState = Exclude<SubmissionState, 'planned'> | 'sending';

export const publicState = (state: EntryState): SubmissionState => (state === 'sending' ? 'waiting' : state);

export interface Pair {
  /** `owner/name`, case kept. */
  model: string;
  gpu: string;
}

/** What the platform may take for one submission. It knows nothing of hubs. */
export const pairKey = ({ model, gpu }: Pair): string => `${model.trim()}|${gpu.trim()}`.toLowerCase();

/** A checked request: all that is needed to send it. */
export interface Submission extends Pair {
  hub: HubName;
  framework: string;
  taskType: string;
  cards: number;
  maxModelLen: number;
  /** The GGUF file to load. */
  file: string | null;
  profile: ModelProfile | null;
  lastModified: string | null;
  priority: number;
  score: number;
  /** Null: any account. */
  requestedAccount: string | null;
  /** What the checks found. */
  notes: string[];
}

/** A refusal is kept too, so that it can be explained later. */
export type NewEntry = Submission & { state: 'waiting' | 'refused'; reason: string | null };

type Nullable<T> = { [Key in keyof T]: T[Key] | null };

interface EntryRecord extends Pair {
  id: string;
  state: EntryState;
  /** Rises with every change of state. A claim names the version that it saw. */
  version: number;
  reason: string | null;
  account: string | null;
  taskId: TaskId | null;
  templateId: string | null;
  queuedAt: string;
  submitTime: string | null;
  /** A waiting entry is not sent before this time. */
  dueAt: string | null;
  attempts: number;
  /** Attempts that failed and count towards the limit. A full queue is not one of them. */
  failures: number;
}

/** Asked for through modelyard. The ledger has at most one for a pair. */
export interface OwnEntry extends EntryRecord, Submission {
  origin: 'modelyard';
}

/** Submitted by other means. A pair may have several. */
interface AdoptedEntry extends EntryRecord, Nullable<Omit<Submission, keyof Pair | 'notes'>> {
  origin: OutsideEntry['origin'];
  notes: string[];
}

export type LedgerEntry = OwnEntry | AdoptedEntry;

/** An entry as someone saw it. A change that names an older version does nothing. */
export type EntryVersion = Pick<OwnEntry, 'id' | 'version'>;

export type EntryChange = Pick<OwnEntry, 'state' | 'reason'> & Partial<Pick<OwnEntry, 'dueAt' | 'failures'>>;

export interface OutsideEntry extends Pair {
  origin: 'adopted' | 'imported';
  taskId?: TaskId | null;
  account?: string | null;
  hub?: HubName | null;
  framework?: string | null;
  taskType?: string | null;
  templateId?: string | null;
  submitTime?: string | null;
}

/** What a send came to. Only `created`, `conflict`, `unclear` and `unknown` can have left a task behind. */
export type SendOutcome =
  'created' | 'conflict' | 'queue_full' | 'rejected' | 'retry' | 'token_refused' | 'unclear' | 'unknown';

export interface Attempt {
  entryId: string;
  number: number;
  account: string;
  startedAt: string;
  /** Null, like the fields after it, while no reply is recorded. */
  endedAt: string | null;
  outcome: SendOutcome | null;
  httpStatus: number | null;
  code: string | null;
  message: string | null;
  strategyId: string;
  templateId: string;
  configParams: string;
}

/** One line of what `submit` and `submissions` print. */
export interface SubmissionItem extends Pair {
  state: SubmissionState;
  account?: string;
  taskId?: number | string;
  reason?: string;
  framework?: string;
  cards?: number;
  maxModelLen?: number;
  file?: string;
  priority?: number;
  /** The fit. */
  verdict?: string;
  score?: number;
  /** How many past tasks the score rests on. */
  sampleSize?: number;
  notes?: string[];
  templateId?: string;
  /** In a preview only. */
  configParams?: string;
  notBefore?: string;
}

export const itemOfSubmission = (asked: Submission | LedgerEntry): Omit<SubmissionItem, 'state'> => ({
  model: asked.model,
  gpu: asked.gpu,
  account: asked.requestedAccount ?? undefined,
  framework: asked.framework ?? undefined,
  cards: asked.cards ?? undefined,
  maxModelLen: asked.maxModelLen ?? undefined,
  file: asked.file ?? undefined,
  priority: asked.priority ?? undefined,
  score: asked.score ?? undefined,
  notes: asked.notes,
});

export const itemOfEntry = (entry: LedgerEntry): SubmissionItem => ({
  ...itemOfSubmission(entry),
  state: publicState(entry.state),
  account: entry.account ?? entry.requestedAccount ?? undefined,
  taskId: entry.taskId === null ? undefined : taskIdForReport(entry.taskId),
  reason: entry.reason ?? undefined,
  templateId: entry.templateId ?? undefined,
  notBefore: (entry.state === 'waiting' && entry.dueAt) || undefined,
});

/** The account name of a pause that holds for every account. */
export const ALL_ACCOUNTS = '*';

export interface Pause {
  account: string;
  cause: 'manual' | 'queue_full' | 'token_refused' | 'unknown_reply' | 'tasks_vanished';
  reason: string;
  since: string;
  /** Null: until a person resumes the account. */
  until: string | null;
}

export const pauseOf = (pauses: readonly Pause[], account: string): Pause | undefined =>
  pauses.find((pause) => pause.account === account || pause.account === ALL_ACCOUNTS);

const PAUSE_CAUSES: Record<Pause['cause'], string> = {
  manual: 'by hand',
  queue_full: 'for a full queue',
  token_refused: 'for a refused token',
  unknown_reply: 'for an unknown reply',
  tasks_vanished: 'for vanished tasks',
};

export function describePause({ account, cause, reason, until }: Pause): string {
  const subject = account === ALL_ACCOUNTS ? 'all accounts are' : `account ${account} is`;
  return `${subject} paused ${PAUSE_CAUSES[cause]}${until ? ` until ${until}` : ''}${reason && `: ${reason}`}`;
}
