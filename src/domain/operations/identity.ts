/** Temporal lists a task queue's pollers by identity, which lets workers see each other's store. */
export const workerIdentity = (pid: number, host: string, storeId: string): string => `${pid}@${host} store=${storeId}`;

const storeOfIdentity = (identity: string): string | undefined => / store=(\S+)$/.exec(identity)?.[1];

export const withAnotherStore = (identities: readonly string[], storeId: string): string[] =>
  identities.filter((identity) => (storeOfIdentity(identity) ?? storeId) !== storeId);
