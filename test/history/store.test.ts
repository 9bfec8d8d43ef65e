import { openStore } from '../../src/store/store';
import { atEnd, temporaryFolder } from '../support/cleanups';
import { describeHistoryStore } from './store-suite';

describeHistoryStore(async () => {
  const store = await openStore({ stateDir: temporaryFolder(), store: { url: null, reportLifetime: '1d' } });
  atEnd(() => store.close());
  return store;
});
