import type { Services } from './services';

/** At three bytes a character, and with quotes escaped, a slice still fits a 2 MB payload. */
const SLICE_CHARACTERS = 600_000;

export const createDocumentActivities = ({ store }: Services) => ({
  identifyStore: (): Promise<string> => Promise.resolve(store.id),

  saveUpload: (value: unknown): Promise<string> => store.documents.put('upload', value),

  async readDocumentSlice({ id, offset }: { id: string; offset: number }): Promise<{ text: string; isLast: boolean }> {
    const json = await store.documents.getJson(id);
    const end = offset + SLICE_CHARACTERS;
    return { text: json.slice(offset, end), isLast: end >= json.length };
  },
});

export type DocumentActivities = ReturnType<typeof createDocumentActivities>;
