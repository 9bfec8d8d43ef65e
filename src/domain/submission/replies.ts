import type { TaskId } from '../task-id';
import type { SendOutcome } from './ledger';
import type { ReplyRule } from './reply-rule';

/** The platform's answer to a submission. `code` is absent when the body is not the platform's envelope. */
interface SubmissionReply {
  httpStatus: number;
  code?: number;
  message: string;
  taskId?: TaskId;
}

export interface ReplyMeaning extends Partial<SubmissionReply> {
  outcome: SendOutcome;
  /** For a person: the reply as it came, and what we made of it. */
  reason: string;
}

/** Nobody has published these two replies. The words are guesses, kept narrow because a full queue leads to another send. */
const GUESSES: { words: RegExp; means: SendOutcome }[] = [
  { words: /重复|已存在|已经存在|已提交|已经提交|duplicate|already (exists?|(been )?submitted)/i, means: 'conflict' },
  {
    words:
      /(队列|排队|任务).{0,12}(已满|上限)|queue (is )?full|too many (active |queued |pending )?tasks|(task|queue) limit/i,
    means: 'queue_full',
  },
];
const DOCUMENTED_CODES = new Map<string, SendOutcome>([
  ['40100', 'token_refused'],
  ['40101', 'token_refused'],
  ['40400', 'rejected'],
  ['50000', 'unclear'],
]);
/** The platform's catch-all for a failed operation, which may also be how it words a duplicate or a full queue. */
const OPERATION_ERROR = '50001';

/** For a reply with no code of the platform's, a rule's code stands for the HTTP status. */
const matches = (rule: ReplyRule, { code, httpStatus, message }: SubmissionReply): boolean =>
  (rule.code === undefined || String(rule.code) === String(code ?? httpStatus)) &&
  message.toLowerCase().includes(rule.messageIncludes?.toLowerCase() ?? '');

const quote = ({ httpStatus, code, message }: SubmissionReply): string =>
  [`HTTP ${httpStatus}`, code !== undefined && `code ${code}`, message && JSON.stringify(message.slice(0, 300))]
    .filter(Boolean)
    .join(', ');

const adviceFor = ({ code, httpStatus }: SubmissionReply): string =>
  `add "- { code: ${code ?? httpStatus}, means: rejected }" to platform.replyRules ` +
  '(or conflict, queue_full or retry in place of rejected)';

/** Operators' rules come first, then what is documented, then the guesses. What is left may have created a task. */
export function interpretReply(reply: SubmissionReply, rules: readonly ReplyRule[]): ReplyMeaning {
  const { httpStatus, message, taskId } = reply;
  const code = reply.code?.toString();
  const means = (outcome: SendOutcome, remark = ''): ReplyMeaning => ({
    ...reply,
    outcome,
    reason: quote(reply) + remark,
  });

  if (code === '0') return taskId ? means('created') : means('unclear', ', but no task id');
  const rule = rules.find((candidate) => matches(candidate, reply));
  if (rule) return means(rule.means);
  if (httpStatus === 401 || httpStatus === 403) return means('token_refused');
  if (httpStatus >= 500 || httpStatus === 408) return means('unclear');
  if (code === undefined && httpStatus < 300) return means('unclear', ', which is not a reply of the platform');
  const documented = DOCUMENTED_CODES.get(code ?? '');
  if (documented) return means(documented);
  const guesses = GUESSES.filter(({ words }) => words.test(message)).map((guess) => guess.means);
  const [guess] = guesses;
  // A conflict ends the entry and a full queue allows another send, so neither is guessed where the reply may say otherwise.
  const isInDoubt = guess === 'conflict' ? guesses.length > 1 || httpStatus === 429 : code === OPERATION_ERROR;
  if (guess && isInDoubt) return means('unknown', `; ${adviceFor(reply)}`);
  if (guess) return means(guess, ` (read as ${guess} by a built-in guess)`);
  if (code === OPERATION_ERROR) return means('unclear');
  if (httpStatus === 429) return means('retry');
  return means('unknown', `: no rule knows this reply; ${adviceFor(reply)}`);
}
