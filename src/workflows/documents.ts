import { proxyActivities } from '@temporalio/workflow';
import { z } from 'zod';
import type { DocumentActivities } from '../activities/documents';
import { parseRunInput, setProgress, STORE_ACTIVITY } from './run';

const { readDocumentSlice, saveUpload } = proxyActivities<DocumentActivities>(STORE_ACTIVITY);

const readSchema = z.strictObject({ id: z.string(), offset: z.int().nonnegative().default(0) });

/** A slice of a stored document's JSON text, for a client that cannot open the worker's store. */
export async function readDocument(input: z.input<typeof readSchema>): Promise<{ text: string; isLast: boolean }> {
  setProgress({ stage: 'reading' });
  return readDocumentSlice(parseRunInput(readSchema, input));
}

const uploadSchema = z.strictObject({ rows: z.array(z.unknown()) });

/** Stores one part of an input that is too large for a payload, and gives its id. */
export async function uploadDocument(input: z.input<typeof uploadSchema>): Promise<string> {
  setProgress({ stage: 'saving' });
  return saveUpload(parseRunInput(uploadSchema, input).rows);
}
