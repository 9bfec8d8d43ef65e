export { stageModels } from './stage-models';
export { stageSnapshot } from './stage-snapshot';
