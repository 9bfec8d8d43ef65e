import { openStore } from '../../src/store/store';
import { describeHistoryStore } from '../history/store-suite';
import { describeCoreStore } from '../store/core-suite';
import { describeLedger } from '../submission/ledger-suite';
import { atEnd } from '../support/cleanups';
import { startPostgres } from './server';

let postgres;
beforeAll(async () => (postgres = await startPostgres()));

async function openAtOnce(count) {
  const store = await postgres.newStore();
  return Promise.all(Array.from({ length: count }, () => openStore({ store })));
}
const open = async () => (await openAtOnce(1))[0];

describe('the core tables', () => describeCoreStore(open));
describe('the ledger', () => describeLedger(() => openAtOnce(2), { isPostgres: true }));
describe('the history tables', () =>
  describeHistoryStore(async () => {
    const store = await open();
    atEnd(() => store.close());
    return store;
  }));

test('workers that open a new database together create one store', async () => {
  const stores = await openAtOnce(4);
  expect(new Set(stores.map(({ id }) => id)).size).toBe(1);
  await Promise.all(stores.map((store) => store.close()));
});
