/** What one page of an account's task list held. */
export interface PageSeen {
  taskIds: string[];
  /** Whether any of its tasks was new or had changed. */
  hadNews: boolean;
  pages: number;
  /** The account's number of tasks, if the platform says. */
  total?: number;
}

export interface KnownTasks {
  /** Ids that earlier syncs saw in the account's list. */
  listed: Iterable<string>;
  /** Those of them that may still change. */
  open: Iterable<string>;
}

const MAX_PASSES = 5;

/** Reads every page, and again while tasks that moved between pages are missing. Gives the ids seen. */
export async function readEveryPage(readPage: (page: number) => Promise<PageSeen>): Promise<Set<string>> {
  const seen = new Set<string>();
  for (let pass = 1; pass <= MAX_PASSES; pass += 1) {
    const seenBefore = seen.size;
    const totals = new Set<number | undefined>();
    const thisPass: string[] = [];
    for (let page = 1, pages = 1; page <= pages; page += 1) {
      const reply = await readPage(page);
      pages = reply.pages;
      totals.add(reply.total);
      thisPass.push(...reply.taskIds);
    }
    for (const taskId of thisPass) seen.add(taskId);
    const hasShifted = totals.size > 1 || new Set(thisPass).size < thisPass.length;
    if (!hasShifted || seen.size === seenBefore) break;
  }
  return seen;
}

/**
 * Reads inwards from both ends of the list, since its order is unknown and its filters may be ignored. It is done when
 * both ends hold no news, every open task was seen again, and we know as many tasks as the platform counts.
 * False if the pages ran out first.
 */
export async function readChangedPages(
  readPage: (page: number) => Promise<PageSeen>,
  known: KnownTasks,
): Promise<boolean> {
  const listed = new Set(known.listed);
  const open = new Set(known.open);
  let total: number | undefined;
  const read = async (page: number) => {
    const reply = await readPage(page);
    for (const taskId of reply.taskIds) {
      listed.add(taskId);
      open.delete(taskId);
    }
    total = reply.total;
    return { ...reply, page };
  };

  let front = await read(1);
  let back = front.pages > 1 ? await read(front.pages) : front;
  const newestIsFirst = Number(front.taskIds[0] ?? 0) > Number(back.taskIds[0] ?? 0);
  const addsUp = (): boolean => open.size === 0 && listed.size === total;
  while (front.page + 1 < back.page && (front.hadNews || back.hadNews || !addsUp())) {
    if (front.hadNews === back.hadNews ? newestIsFirst : front.hadNews) front = await read(front.page + 1);
    else back = await read(back.page - 1);
  }
  return addsUp();
}
