import { parse } from 'lossless-json';
import { type SandboxReply, type SandboxRequest, SandboxServer } from './server';

/** Served as it is, so a test can make any field wrong. `log` alone is kept back, for the log endpoint. */
export interface SandboxTask {
  taskId: number | string;
  modelId: string;
  gpuType: string;
  status: string;
  verifyResult?: number | null;
  log?: string;
  [field: string]: unknown;
}

export interface SandboxAccount {
  token: string;
  tasks: SandboxTask[];
  activeTaskCap: number;
  ignoresStatusFilter?: boolean;
}

export interface RecordedSubmission {
  token: string;
  modelId: string;
  gpuType: string;
  body: Record<string, string>;
  /** Absent when the platform made no task. */
  taskId?: string;
  /** The pair had been submitted before. */
  isDuplicate: boolean;
}

export const PLATFORM_PATHS = {
  page: '/api/adapt/task/page',
  add: '/api/adapt/task/add',
  log: '/api/adapt/task/log',
  stop: '/api/async/task/stop-create-contest-task',
  model: '/api/computility/models/search-by-model-id',
  /** Ours: the real path is unknown. */
  frameworks: '/sandbox/frameworks',
};

const SUBMISSION_FIELDS = ['modelAddress', 'taskType', 'targetGpu', 'framework', 'strategyId', 'configParams'];

export const platformSuccess = (data: unknown): SandboxReply => ({ body: { code: 0, message: 'ok', data } });
export const platformFailure = (code: number, message: string): SandboxReply => ({
  body: { code, message, data: null },
});

const lower = (value: unknown): string => String(value).trim().toLowerCase();
const isActive = (task: SandboxTask | null): boolean => ['waiting', 'running'].includes(lower(task?.status));

/** A simulated ModelHub XC. Where the real one's behaviour is not public, a comment says that this is a guess. */
export class SandboxPlatform extends SandboxServer {
  readonly accounts: SandboxAccount[] = [];
  /** Lower-cased `gpu|taskType` to the frameworks on offer. */
  readonly frameworks = new Map<string, string[]>();
  /** Every id in every stop request that took effect, with the task's status at that moment. */
  readonly stops: { token: string; taskId: string; statusBefore?: string; atMs: number }[] = [];
  readonly submissions: RecordedSubmission[] = [];
  /** Whether a repeated pair clears the account's queue, as one client reports of the real platform. */
  punishesDuplicates = false;
  private lastTaskId = 50_000n;

  addAccount(token: string, tasks: SandboxTask[] = [], activeTaskCap = 100): SandboxAccount {
    const account = { token, tasks, activeTaskCap };
    this.accounts.push(account);
    return account;
  }

  /** Above every id so far, however it was added. */
  nextTaskId(): string {
    const ids = this.accounts.flatMap(({ tasks }) => tasks.map((task) => lower(task?.taskId)));
    for (const id of ids) if (/^\d+$/.test(id) && BigInt(id) > this.lastTaskId) this.lastTaskId = BigInt(id);
    return String((this.lastTaskId += 1n));
  }

  findTask(taskId: number | string): SandboxTask | undefined {
    return this.accounts.flatMap(({ tasks }) => tasks).find((task) => lower(task?.taskId) === String(taskId));
  }

  /** Moves a task on, such as to `{status: 'success', verifyResult: -1, log}`. One that has ended stays as it is. */
  updateTask(taskId: number | string, changes: Partial<SandboxTask>): void {
    const task = this.findTask(taskId);
    if (task && isActive(task)) Object.assign(task, { updateTime: new Date().toISOString() }, changes);
  }

  protected serve({ method, url, headers, body }: SandboxRequest): SandboxReply {
    const query = url.searchParams;
    const route = `${method} ${url.pathname}`;
    if (route === `GET ${PLATFORM_PATHS.model}`) return this.lookUpModel(query.get('modelId'));
    const account = this.accounts.find(({ token }) => token === headers['xc-token']);
    if (!account) return { status: 401, body: 'Unauthorized' };
    switch (route) {
      case `GET ${PLATFORM_PATHS.page}`:
        return this.page(account, query);
      case `PUT ${PLATFORM_PATHS.stop}`:
        return this.stopTasks(account, (parse(body) as { taskIds: unknown[] }).taskIds.map(String));
      case `POST ${PLATFORM_PATHS.add}`:
        return this.addTask(account, JSON.parse(body) as Record<string, string>);
      case `GET ${PLATFORM_PATHS.log}`: {
        const task = this.findTask(query.get('taskId') ?? '');
        return task ? platformSuccess(task.log ?? '') : platformFailure(40400, 'NOT_FOUND_ERROR');
      }
      case `GET ${PLATFORM_PATHS.frameworks}`: {
        const names = this.frameworks.get(lower(`${query.get('gpu')}|${query.get('taskType')}`)) ?? [];
        return platformSuccess(names.map((framework) => ({ framework })));
      }
      default:
        return { status: 404, body: 'Not Found' };
    }
  }

  /** Guesses: rows come in the order in which they were added, filters match whole values, times filter nothing. */
  private page(account: SandboxAccount, query: URLSearchParams): SandboxReply {
    const owners = query.get('onlyMine') === 'true' ? [account] : this.accounts;
    const filters = ['modelId', 'gpuType', 'taskId', ...(account.ignoresStatusFilter ? [] : ['status'])]
      .filter((field) => query.has(field))
      .map((field) => ({ field, wanted: lower(query.get(field)) }));
    const rows = owners
      .flatMap(({ tasks }) => tasks)
      .filter((task) => filters.every(({ field, wanted }) => lower(task?.[field]) === wanted));
    const size = Math.min(100, Number(query.get('pageSize') ?? 10));
    const current = Number(query.get('current') ?? 1);
    return platformSuccess({
      records: rows.slice((current - 1) * size, current * size).map((t) => (t?.log ? { ...t, log: undefined } : t)),
      current: String(current),
      size: String(size),
      total: String(rows.length),
      pages: String(Math.ceil(rows.length / size)),
    });
  }

  /** Guesses: a stopped task becomes `cancelled` at once, and any other id is passed over. */
  private stopTasks({ token, tasks }: SandboxAccount, taskIds: string[]): SandboxReply {
    for (const taskId of taskIds) {
      const rows = tasks.filter((task) => lower(task?.taskId) === taskId);
      this.stops.push({ token, taskId, statusBefore: rows[0] && lower(rows[0].status), atMs: Date.now() });
      const stopped = { status: 'cancelled', updateTime: new Date().toISOString() };
      for (const task of rows.filter(isActive)) Object.assign(task, stopped);
    }
    return platformSuccess(true);
  }

  /** Guesses: the codes and messages for a missing field, a duplicate and a full queue. */
  private addTask(account: SandboxAccount, body: Record<string, string>): SandboxReply {
    const missing = SUBMISSION_FIELDS.find((field) => typeof body[field] !== 'string' || !body[field]);
    if (missing) return platformFailure(40000, `${missing} is required`);
    const modelId = (body.modelAddress ?? '').split('/').slice(-2).join('/');
    const gpuType = body.targetGpu ?? '';
    const isDuplicate = this.accounts.some(({ tasks }) =>
      tasks.some((task) => task?.gpuType === gpuType && lower(task.modelId) === lower(modelId)),
    );
    const submission: RecordedSubmission = { token: account.token, modelId, gpuType, body, isDuplicate };
    this.submissions.push(submission);

    if (isDuplicate && this.punishesDuplicates) account.tasks = account.tasks.filter((task) => !isActive(task));
    if (isDuplicate) return platformFailure(40900, '任务已存在，请勿重复提交');
    if (account.tasks.filter(isActive).length >= account.activeTaskCap) {
      return platformFailure(42900, '排队任务数已达上限');
    }
    const taskId = (submission.taskId = this.nextTaskId());
    const times = { createTime: new Date().toISOString(), updateTime: new Date().toISOString() };
    account.tasks.push({ taskId, modelId, gpuType, status: 'waiting', verifyResult: 1, ...times });
    return platformSuccess({ id: taskId, name: modelId, status: 'waiting', ...times });
  }

  /** Tasks in flight do not appear here, as one client reports. */
  private lookUpModel(modelId: string | null): SandboxReply {
    const verifyResult: Record<string, { records: object[] }> = {};
    for (const task of this.accounts.flatMap(({ tasks }) => tasks)) {
      if (task?.status !== 'success' || lower(task.modelId) !== lower(modelId)) continue;
      (verifyResult[task.gpuType] ??= { records: [] }).records.push({ verifyResult: task.verifyResult });
    }
    const isInDB = Object.keys(verifyResult).length > 0;
    return platformSuccess({ isInDB, modelInfo: isInDB ? { modelId } : null, verifyResult });
  }
}
