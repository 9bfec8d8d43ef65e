import { section } from '../settings-section';

export const submissionSettingsSchema = section({});
