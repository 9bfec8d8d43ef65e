export { cleanupQueue } from './cleanup-queue';
export { stopAccountTasks } from './stop-account-tasks';
