import { backendSchema, modelOf, type RawSpec } from './spec';

const DEFAULTED_KEYS = [
  'backend',
  'backend_parameters',
  'env',
  'categories',
  'huggingface_filename',
  'model_scope_file_path',
];

const isLeftOut = (value: unknown): boolean =>
  value == null || value === '' || (typeof value === 'object' && Object.keys(value).length === 0);

/** Two values disagree only when both are given. */
const agree = (left: unknown, right: unknown): boolean => isLeftOut(left) || isLeftOut(right) || left === right;

/** Equal for a spec and the catalog's entries for its model, whatever the revision. */
export const catalogKey = (spec: RawSpec): string => modelOf(spec).replace(/@.*/, '').toLowerCase();

/** What the first entry for this model, file and backend gives, of the things that the spec leaves out. */
export function catalogDefaults(spec: RawSpec, catalog: readonly RawSpec[]): RawSpec {
  const backendOf = ({ backend }: RawSpec): unknown => backendSchema.safeParse(backend).data;
  const fileOf = (of: RawSpec): unknown => of.huggingface_filename ?? of.model_scope_file_path;
  const entry = catalog.find(
    (other) =>
      catalogKey(other) === catalogKey(spec) &&
      agree(other.source, spec.source) &&
      agree(backendOf(other), backendOf(spec)) &&
      agree(fileOf(other), fileOf(spec)),
  );
  const keys = DEFAULTED_KEYS.filter((key) => isLeftOut(spec[key]) && !isLeftOut(entry?.[key]));
  return Object.fromEntries(keys.map((key) => [key, entry?.[key]]));
}
