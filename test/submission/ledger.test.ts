import { openStore } from '../../src/store/store';
import { temporaryFolder } from '../support/cleanups';
import { describeLedger } from './ledger-suite';

describeLedger(async () => {
  const settings = { stateDir: temporaryFolder(), store: { url: null, reportLifetime: '1d' } };
  return [await openStore(settings), await openStore(settings)];
});
