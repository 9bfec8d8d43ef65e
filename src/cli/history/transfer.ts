import { z } from 'zod';
import { InputError } from '../../domain/errors';
import { takeInLedger, takeInTasks } from '../../store/history/intake';
import { checkFlags } from '../flags';
import type { Handler } from '../handler';
import { say, table } from '../terminal';
import { withStore } from '../with-store';
import { readLegacyFile } from './legacy-files';
import { archiveInWords } from './wording';

interface ImportFlags {
  ledger?: string[];
  archive?: string[];
  limit?: number;
}

/** Every file is read and checked before anything is stored. */
export const importFiles: Handler<ImportFlags> = async (paths, flags) => {
  const { limit } = checkFlags(z.object({ limit: z.int().optional() }), flags);
  const given = await Promise.all([
    ...(flags.ledger ?? []).map((path) => readLegacyFile(path, 'ledger')),
    ...(flags.archive ?? []).map((path) => readLegacyFile(path, 'archive')),
    ...paths.map((path) => readLegacyFile(path)),
  ]);
  if (given.length === 0) throw new InputError('name a file: history import --ledger FILE --archive FILE');
  for (const { path, missing } of given.filter(({ records }) => records.length === 0)) {
    say(`warning: ${path}: ${missing ? 'no such file, so it counts as empty' : 'the file holds no records'}`);
  }

  return withStore(flags, async (store, { platform, history }) => {
    const files = [];
    for (const { path, kind, records } of given) {
      const intake = await (kind === 'ledger' ? takeInLedger : takeInTasks)(store, records, platform.timeZone);
      files.push({ path, kind, records: records.length, ...intake });
    }
    const dropped = await store.archive.trim(limit ?? history.archiveLimit);
    const result = { files, dropped, archived: await store.archive.count() };
    const rows = files.map((file) => [file.path, file.kind, file.records, file.added, file.updated, file.adopted]);
    const head = ['File', 'Kind', 'Records', 'New', 'Changed', 'Adopted'];
    return { json: result, text: () => `${table(head, rows)}\n\n${archiveInWords(result)}` };
  });
};

export const exportArchive: Handler = (_args, flags) =>
  withStore(flags, async (store) => {
    const lines = await store.archive.records();
    return { json: { records: lines.map((line) => JSON.parse(line) as unknown) }, text: () => lines.join('\n') };
  });
