import { section } from '../settings-section';

export const historySettingsSchema = section({});
