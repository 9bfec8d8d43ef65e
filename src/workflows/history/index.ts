export { syncHistory } from './sync-history';
