import { section } from '../settings-section';

export const stagingSettingsSchema = section({});
