export { dispatchSubmissions } from './dispatch-submissions';
export { submitModel } from './submit-model';
export { submitModels } from './submit-models';
