import { compareText } from '../collections';

/** Python keeps these as floats and writes a whole one as `35.0`, which a profile's digest depends on. */
const FLOAT_KEYS = ['estimated_vram_gb'];

const asciiOnly = (json: string): string =>
  json.replace(/[\u007f-\uffff]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);

/** JSON as the volume format has it: sorted keys, no spaces, ASCII only. */
export function canonicalJson(value: unknown, key = ''): string {
  if (Array.isArray(value)) return `[${value.map((item) => canonicalJson(item)).join(',')}]`;
  if (FLOAT_KEYS.includes(key) && Number.isInteger(value)) return `${String(value)}.0`;
  if (typeof value !== 'object' || value === null) return asciiOnly(JSON.stringify(value));
  const members = Object.entries(value)
    .filter(([, member]) => member !== undefined)
    .sort(([left], [right]) => compareText(left, right))
    .map(([name, member]) => `${canonicalJson(name)}:${canonicalJson(member, name)}`);
  return `{${members.join(',')}}`;
}
