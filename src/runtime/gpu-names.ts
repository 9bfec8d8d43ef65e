import { closest } from 'fastest-levenshtein';
import { InputError } from '../domain/errors';
import { platformGpuTable } from '../domain/gpus';
import type { Settings } from './settings/schema';

/** Gives the platform's exact name for a GPU typed in any letter case. It suggests the nearest name, and never assumes it. */
export function gpuFinder(settings: Pick<Settings, 'builtinGpus' | 'gpus'>): (typed: string) => string {
  const names = new Map(Object.keys(platformGpuTable(settings)).map((name) => [name.toLowerCase(), name]));
  return (typed) => {
    const wanted = typed.trim().toLowerCase();
    const name = names.get(wanted);
    if (name) return name;
    const known = [...names.keys()];
    const nearest = names.get(known.find((key) => key.includes(wanted)) ?? closest(wanted, known));
    const advice = nearest ? `did you mean ${nearest}? Others go` : 'name it';
    throw new InputError(`unknown GPU ${JSON.stringify(typed)}: ${advice} in the setting gpus`);
  };
}
