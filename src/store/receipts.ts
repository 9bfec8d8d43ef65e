import type { Kysely, Selectable } from 'kysely';
import type { TaskId } from '../domain/task-id';
import { inBatches } from './connection';

/** `sent`: written before the request, outcome unknown. The others are written once the outcome is known. */
export type ReceiptState = 'sent' | 'stopped' | 'not_stopped';

export interface ReceiptTables {
  stop_receipts: {
    run_id: string;
    account: string;
    task_id: TaskId;
    model_id: string;
    state: ReceiptState;
    evidence_json: string;
    sent_ms: number;
    settled_ms: number | null;
  };
}

/** What every stop says of itself; each rule adds the numbers that justified it. */
export interface StopEvidence {
  taskId: TaskId;
  modelId: string;
  gpuType: string;
  reason: string;
}

interface Sender {
  runId: string;
  account: string;
}

export interface StopReceipt<Evidence extends StopEvidence = StopEvidence> extends Sender {
  state: ReceiptState;
  evidence: Evidence;
  sentMs: number;
}

export interface ReceiptFilter {
  runId?: string;
  account?: string;
  taskId?: TaskId;
  /** In any letter case. */
  modelId?: string;
  state?: ReceiptState;
  sinceMs?: number;
}

const toReceipt = <Evidence extends StopEvidence>(
  row: Selectable<ReceiptTables['stop_receipts']>,
): StopReceipt<Evidence> => ({
  runId: row.run_id,
  account: row.account,
  state: row.state,
  evidence: JSON.parse(row.evidence_json) as Evidence,
  sentMs: row.sent_ms,
});

/** The durable record of every stop that we sent. */
export class Receipts {
  constructor(private readonly db: Kysely<ReceiptTables>) {}

  async recordSending({ runId, account }: Sender, batch: readonly StopEvidence[]): Promise<void> {
    const open = { state: 'sent', sent_ms: Date.now(), settled_ms: null } as const;
    const rows = batch.map((evidence) => ({
      ...open,
      run_id: runId,
      account,
      task_id: evidence.taskId,
      model_id: evidence.modelId.toLowerCase(),
      evidence_json: JSON.stringify(evidence),
    }));
    await this.db
      .insertInto('stop_receipts')
      .values(rows)
      .onConflict((conflict) =>
        conflict
          .columns(['run_id', 'account', 'task_id'])
          .doUpdateSet((row) => ({ ...open, evidence_json: row.ref('excluded.evidence_json') }))
          .where('stop_receipts.state', '!=', 'stopped'),
      )
      .execute();
  }

  /** Records the outcome. `stopped` is final, whatever a late attempt says. */
  async settle(
    { runId, account }: Sender,
    taskIds: readonly TaskId[],
    state: Exclude<ReceiptState, 'sent'>,
  ): Promise<void> {
    await inBatches(taskIds, (someIds) =>
      this.db
        .updateTable('stop_receipts')
        .set({ state, settled_ms: Date.now() })
        .where('run_id', '=', runId)
        .where('account', '=', account)
        .where('task_id', 'in', someIds)
        .where('state', '!=', 'stopped')
        .execute(),
    );
  }

  /** Oldest first. */
  async find<Evidence extends StopEvidence>(filter: ReceiptFilter): Promise<StopReceipt<Evidence>[]> {
    const { runId, account, taskId, modelId, state, sinceMs = 0 } = filter;
    const columns = { run_id: runId, account, task_id: taskId, model_id: modelId?.toLowerCase(), state };
    const rows = await this.db
      .selectFrom('stop_receipts')
      .selectAll()
      .where((where) => where.and(columns))
      .where('sent_ms', '>=', sinceMs)
      .orderBy('sent_ms')
      .execute();
    return rows.map(toReceipt<Evidence>);
  }

  /** By default, the tasks that we stopped and those whose stop was sent with no known outcome yet. */
  async stoppedTaskIds(states: ReceiptState[] = ['stopped', 'sent']): Promise<Set<TaskId>> {
    const query = this.db.selectFrom('stop_receipts').select('task_id').where('state', 'in', states);
    return new Set((await query.execute()).map((row) => row.task_id));
  }
}
