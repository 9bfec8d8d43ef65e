export { evaluateModels } from './evaluate-models';
