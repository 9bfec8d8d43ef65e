import { section } from '../settings-section';

export const evaluationSettingsSchema = section({});
