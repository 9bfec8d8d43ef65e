/** The Temporal header in which a run carries the id of its store to every activity and child. */
export const STORE_ID_HEADER = 'modelyard-store-id';

/** The failure type with which a worker refuses a run of another store. */
export const WRONG_STORE = 'WrongStore';
