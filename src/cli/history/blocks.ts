import { type Block, blockKey, blockSchema, blocksFileSchema, signaturesOf } from '../../domain/blocks';
import { durationMs, durationSchema } from '../../domain/duration';
import { InputError } from '../../domain/errors';
import { type KeptBlock, matchTypeOf } from '../../domain/history/learning';
import { countOf } from '../../domain/numbers';
import { instantMs, isoTime } from '../../domain/time';
import { gpuFinder } from '../../runtime/gpu-names';
import type { Settings } from '../../runtime/settings/schema';
import { readUserData } from '../../runtime/user-files';
import type { Handler, Outcome } from '../command';
import { withStore } from '../with-store';
import { blocksTable } from './report-text';

interface BlockFlags {
  gpu?: string;
  framework?: string;
  taskType?: string;
  architecture?: string[];
  modelType?: string;
  signature?: string;
}
type AddFlags = BlockFlags & { expires?: string; note?: string; file?: string };

const outcomeOf = (blocks: KeptBlock[], caption: string): Outcome => ({
  json: { blocks: blocks.map((block) => ({ key: blockKey(block), ...block })) },
  text: () => [blocksTable(blocks), caption].filter(Boolean).join('\n\n'),
});

function signatureOf({ architecture, modelType, signature }: BlockFlags): string | undefined {
  const [, kind, names = ''] =
    /^(architectures|model_type):(.*\S.*)$/.exec(signature?.trim().toLowerCase() ?? '') ?? [];
  if (signature !== undefined && !kind)
    throw new InputError('--signature: expected architectures:NAME or model_type:NAME');
  const signatures = [
    ...signaturesOf({ architectures: architecture?.flatMap((list) => list.split(',')), modelType }),
    ...signaturesOf(kind === 'model_type' ? { modelType: names } : { architectures: names.split(',') }),
  ];
  if (signatures.length > 1) throw new InputError('give only one of --architecture, --model-type and --signature');
  return signatures[0];
}

function expiryOf(when: string, timeZone: string): string | null {
  if (when === 'never') return null;
  const duration = durationSchema.safeParse(when).data;
  const expiresMs = duration ? Date.now() + durationMs(duration) : instantMs(when, timeZone);
  if (expiresMs && expiresMs > Date.now() && expiresMs < Date.parse('9999-01-01')) return isoTime(expiresMs);
  throw new InputError('--expires: expected a duration such as 30d, a time in the future, or never');
}

function blockOfFlags(flags: AddFlags, settings: Settings): Block {
  const { gpu: targetGpu, framework, taskType = 'text-generation' } = flags;
  const expiresAt = expiryOf(flags.expires ?? settings.history.blocks.lifetime, settings.platform.timeZone);
  const block = blockSchema.safeParse({
    targetGpu,
    framework,
    taskType,
    architectureSignature: signatureOf(flags),
    expiresAt,
  });
  if (block.success) return { ...block.data, targetGpu: gpuFinder(settings)(block.data.targetGpu) };
  throw new InputError('a block needs --gpu, --framework, and one of --architecture, --model-type and --signature');
}

export const list: Handler<{ all?: boolean }> = (_args, flags) =>
  withStore(flags, async ({ blocks }) => {
    const inForce = await blocks.inForce(Date.now());
    const keys = new Set(inForce.map(blockKey));
    // A block ends at its expiry, before any sync has marked it.
    const asItStands = (block: KeptBlock): KeptBlock =>
      block.state === 'active' && !keys.has(blockKey(block)) ? { ...block, state: 'expired' } : block;
    return outcomeOf(
      flags.all ? (await blocks.all()).map(asItStands) : inForce,
      `${countOf(inForce.length, 'block')} in force.`,
    );
  });

export const add: Handler<AddFlags> = (_args, flags) =>
  withStore(flags, async (store, settings) => {
    if (flags.file && (flags.gpu ?? flags.framework ?? flags.taskType ?? flags.expires ?? signatureOf(flags))) {
      throw new InputError('--file: the file describes its blocks, so no flag may');
    }
    const given = flags.file ? await readUserData(flags.file, blocksFileSchema) : [blockOfFlags(flags, settings)];
    const blocks = given.map((block): KeptBlock => ({
      ...block,
      matchType: block.matchType ?? matchTypeOf(block.architectureSignature),
      evidenceCount: block.evidenceCount ?? null,
      expiresAt: block.expiresAt ?? null,
      source: 'manual',
      state: 'active',
      createdAt: isoTime(Date.now()),
      note: flags.note,
      evidence: [],
    }));
    await store.blocks.save(blocks);
    return outcomeOf(blocks, `Added ${countOf(blocks.length, 'block')}.`);
  });

export const remove: Handler<BlockFlags> = (keys, flags) =>
  withStore(flags, async (store) => {
    const { gpu: targetGpu, framework, taskType } = flags;
    const wanted = Object.entries({ targetGpu, framework, taskType, architectureSignature: signatureOf(flags) });
    if (keys.length === 0 && wanted.every(([, value]) => !value)) {
      throw new InputError('say which blocks: a key, or flags such as --gpu and --architecture');
    }
    const matches = (block: KeptBlock): boolean =>
      (keys.length === 0 || keys.some((key) => key.trim().toLowerCase() === blockKey(block))) &&
      wanted.every(
        ([field, value]) => !value || value.trim().toLowerCase() === block[field as 'framework'].toLowerCase(),
      );
    const removed = (await store.blocks.inForce(Date.now()))
      .filter(matches)
      .map((block): KeptBlock => ({ ...block, state: 'removed', endedAt: isoTime(Date.now()) }));
    await store.blocks.save(removed);
    if (removed.length === 0) return { ...outcomeOf([], 'No block in force matches.'), failed: true };
    return outcomeOf(removed, `Removed ${countOf(removed.length, 'block')}.`);
  });
