import { Context } from '@temporalio/activity';
import { registeredSearchAttributes } from '../runtime/temporal/search-attributes';
import type { Services } from './services';

/** At three bytes a character, and with quotes escaped, a slice still fits a 2 MB payload. */
const SLICE_CHARACTERS = 600_000;

export const createDocumentActivities = ({ store }: Services) => ({
  /** What every run must know of its surroundings. An upsert of an attribute that is not registered would stall it. */
  identifyStore: async () => ({
    storeId: store.id,
    searchAttributes: await registeredSearchAttributes(Context.current().client),
  }),

  saveUpload: (value: unknown): Promise<string> => store.documents.put('upload', value),

  async readDocumentSlice({ id, offset }: { id: string; offset: number }): Promise<{ text: string; isLast: boolean }> {
    const json = await store.documents.getJson(id);
    const end = offset + SLICE_CHARACTERS;
    return { text: json.slice(offset, end), isLast: end >= json.length };
  },
});

export type DocumentActivities = ReturnType<typeof createDocumentActivities>;
