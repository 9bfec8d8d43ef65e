import { compareText, distinct, groupBy } from '../collections';
import { pathMatcher } from '../patterns';
import {
  checkpointSets,
  ggufSets,
  isGgufProjector,
  type ListedFile,
  namesQuantisation,
  setsNamed,
  totalBytes,
} from '../weights';
import type { Choice } from './choice';
import { Refusal } from './refusal';

export interface Selection<File> {
  files: File[];
  /** The GGUF file that an engine is pointed at, and its projector. */
  modelFile?: string;
  projectorFile?: string;
  /** False when the choice leaves out weights that the model needs. */
  isLoadable: boolean;
  warnings: string[];
}

const isSupportFile = pathMatcher([
  ...['*.model', '*.tiktoken', 'added_tokens.json', 'chat_template*', 'config.json', 'generation_config.json'],
  ...['hf_quant_config.json', 'merges.txt', 'preprocessor_config.json', 'processor*', 'special_tokens_map.json'],
  ...['tokenizer*', 'video_preprocessor_config.json', 'vocab*'],
]);
const RUNS_CODE =
  /\.(py[cdiowz]?|ipynb|(ba)?sh|bat|ps1|js|so|dll|dylib|exe|whl|bin|pt|pth|ckpt|pkl|pickle|joblib|dill|npy|npz|h5|keras)$/i;
const OTHER_WEIGHTS = /\.(safetensors|gguf|bin|pt|pth|ckpt|onnx|h5|msgpack|npz)$/i;
const COPY_FOLDER =
  /^(original|consolidated|metal|onnx|openvino|backup|checkpoint|global_step)|awq|gptq|(fp|bf|int)\d/i;
const PRECISION_VARIANT = /\.(fp|bf)\d+(?=[.-])/;

const folderOf = (path: string): string => path.slice(0, Math.max(0, path.indexOf('/')));
const pathsOf = (files: readonly ListedFile[]): string[] => files.map(({ path }) => path);
const someOf = (names: readonly string[]): string =>
  names.slice(0, 12).join(', ') + (names.length > 12 ? ` and ${names.length - 12} more` : '');

/** The format's allowlist without its weights, and without the code and pickles that its patterns would let in. */
export const supportFiles = <File extends ListedFile>(listing: readonly File[]): File[] =>
  listing.filter(({ path }) => isSupportFile(path) && !RUNS_CODE.test(path) && !OTHER_WEIGHTS.test(path));

/** The top-level safetensors that the choice leaves, in transformers' form rather than the consolidated one. */
function rootCheckpoint<File extends ListedFile>(listing: readonly File[], { exclude }: Choice) {
  const isExcluded = pathMatcher(exclude);
  const sets = checkpointSets(listing).filter(({ files }) => files.some(({ path }) => !isExcluded(path)));
  return sets.find(({ format }) => format === 'safetensors') ?? sets.find(({ format }) => format === 'consolidated');
}

/** The index that `selectFiles` needs the paths of, if there is one. */
export const indexToRead = <File extends ListedFile>(listing: readonly File[], choice: Choice): File | undefined =>
  choice.gguf === undefined ? rootCheckpoint(listing, choice)?.index : undefined;

function rootWeights<File extends ListedFile>(listing: readonly File[], choice: Choice, indexed: readonly string[]) {
  const { files = [], index } = rootCheckpoint(listing, choice) ?? {};
  const named = new Set(indexed);
  const shards = listing.filter(({ path }) => named.has(path) && path.endsWith('.safetensors'));
  // An index that names none of the files was left behind by a conversion, and engines ignore it.
  if (index && shards.length > 0) {
    const absent = indexed.filter((path) => !shards.some((shard) => shard.path === path));
    if (absent.length === 0) return [...shards, index];
    throw new Refusal(
      'no_weights',
      `its weights are incomplete: ${index.path} names ${someOf(absent)}, which it lacks`,
    );
  }
  const plain = files.filter(({ path }) => !PRECISION_VARIANT.test(path));
  return [...(plain.length > 0 ? plain : files), ...(index ? [index] : [])];
}

/** A folder of safetensors is a component, such as a vision tower, unless its name or size shows it to be a copy. */
function safetensorsWeights<File extends ListedFile>(listing: readonly File[], choice: Choice, indexed: string[]) {
  const root = rootWeights(listing, choice, indexed);
  const nested = listing.filter(({ path }) => path.includes('/') && /\.safetensors(\.index\.json)?$/.test(path));
  const weightBytes = (files: File[]): number => totalBytes(files.filter(isWeights)) ?? 0;
  const isAsLargeAsRoot = (files: File[]): boolean => Math.abs(weightBytes(files) / weightBytes(root) - 1) < 0.01;
  const isComponent = ([folder, files]: [string, File[]]): boolean =>
    root.length === 0 || !(COPY_FOLDER.test(folder) || isAsLargeAsRoot(files));
  const folders = [...groupBy(nested, ({ path }) => folderOf(path))].filter(isComponent);
  return [...root, ...folders.flatMap(([, files]) => files)];
}

const isWeights = ({ path }: ListedFile): boolean => OTHER_WEIGHTS.test(path) && !isGgufProjector(path);

function namedGguf<File extends ListedFile>(sets: File[][], name: string): File[] {
  const matches = setsNamed(
    sets.map((files) => ({ files })),
    name,
  ).map(({ files }) => files);
  if (matches[0] && matches.length === 1) return matches[0];
  const options = someOf((matches[0] ? matches : sets).map((set) => set[0]?.path ?? '')) || 'none';
  const problem = matches[0] ? `several GGUF files match ${name}` : `it has no complete GGUF file named ${name}`;
  throw new Refusal('no_weights', `${problem}; it has ${options}`);
}

function projectorOf<File extends ListedFile>(listing: readonly File[], { projector, exclude }: Choice) {
  if (projector === null) return undefined;
  if (projector !== undefined)
    return namedGguf(
      listing.map((file) => [file]),
      projector,
    )[0];
  const isExcluded = pathMatcher(exclude);
  const projectors = listing.filter(({ path }) => isGgufProjector(path) && !isExcluded(path));
  return projectors.find(({ path }) => namesQuantisation(path, 'f16')) ?? projectors[0];
}

/** The GGUF models that the choice names; or the only one there is, where there are no other weights. */
function chosenGgufs<File extends ListedFile>(listing: readonly File[], choice: Choice, included: Set<File>) {
  const sets = ggufSets(listing).map(({ files }) => files);
  if (choice.gguf !== undefined) return [namedGguf(sets, choice.gguf)];
  const named = sets.filter((set) => set.some((file) => included.has(file)));
  if (named.length > 0 || listing.some(({ path }) => path.endsWith('.safetensors'))) return named;
  const isExcluded = pathMatcher(choice.exclude);
  const left = sets.filter((set) => !pathsOf(set).some(isExcluded));
  if (left.length <= 1 || [...included].some(isWeights)) return left.length === 1 ? left : [];
  const options = someOf(left.map((set) => set[0]?.path ?? ''));
  throw new Refusal('no_weights', `it has several GGUF quantisations; choose one with --gguf: ${options}`);
}

/** Code and pickles come only through a pattern that spells out the end of their name, as `*.py` does. */
function includedFiles<File extends ListedFile>(listing: readonly File[], patterns: string[]) {
  const warnings: string[] = [];
  const files = patterns.flatMap((pattern) => {
    const matches = pathMatcher([pattern]);
    const found = listing.filter(({ path }) => matches(path));
    const heldBack = /[*/\\]$/.test(pattern) ? found.filter(({ path }) => RUNS_CODE.test(path)) : [];
    if (found.length === 0) warnings.push(`--include ${pattern} matches no file`);
    if (heldBack.length > 0)
      warnings.push(`left out code or pickles not included by name: ${someOf(pathsOf(heldBack))}`);
    return found.filter((file) => !heldBack.includes(file));
  });
  return { included: new Set(files), warnings };
}

function noWeights(listing: readonly ListedFile[]): Refusal {
  const others = pathsOf(listing.filter(isWeights));
  const advice = others.length > 0 ? `. Include other formats by name if you trust them: ${someOf(others)}` : '';
  return new Refusal('no_weights', `it has no weights in safetensors or complete GGUF files${advice}`);
}

/** The files to stage, by path. `indexed` is what the index of `indexToRead` names. */
export function selectFiles<File extends ListedFile>(
  unsorted: readonly File[],
  choice: Choice,
  indexed: string[] = [],
): Selection<File> {
  const listing = [...unsorted].sort((left, right) => compareText(left.path, right.path));
  const isExcluded = pathMatcher(choice.exclude);
  const { included, warnings } = includedFiles(listing, choice.include);
  const ggufs = chosenGgufs(listing, choice, included);
  const namesProjector = choice.projector === undefined && pathsOf([...included]).find(isGgufProjector);
  const projector =
    ggufs[0] && projectorOf(listing, { ...choice, ...(namesProjector && { projector: namesProjector }) });
  const standard = ggufs[0] ? ggufs.flat() : safetensorsWeights(listing, choice, indexed);
  const weights = standard.length > 0 ? standard : [...included].filter(isWeights);
  if (weights.length === 0 && !pathsOf(listing.filter(isWeights)).some(isExcluded)) throw noWeights(listing);

  const pickleIndex = checkpointSets(listing).find(({ files }) => files.some((file) => included.has(file)))?.index;
  const weightFolders = distinct(pathsOf(weights).map(folderOf));
  const isOfCopy = (path: string): boolean =>
    COPY_FOLDER.test(folderOf(path)) && !weightFolders.includes(folderOf(path));
  const support = supportFiles(listing).filter(({ path }) => !isOfCopy(path));
  const taken = new Set([...weights, ...support, ...included, projector, pickleIndex]);
  return {
    files: listing.filter((file) => taken.has(file) && !isExcluded(file.path)),
    modelFile: ggufs[0]?.[0]?.path,
    projectorFile: projector?.path,
    isLoadable: weights.length > 0 && !pathsOf(weights.filter(isWeights)).some(isExcluded),
    warnings,
  };
}
