/** The Temporal header in which a run carries the id of its store to every activity and child. */
export const STORE_ID_HEADER = 'modelyard-store-id';
