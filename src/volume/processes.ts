import { readFileSync, readlinkSync } from 'node:fs';
import { hostname } from 'node:os';
import { codeOf } from './files';

/** The fields of Linux's `/proc/<pid>/stat` from the third on. The second is a name, which may hold anything. */
function statFields(pid: number): string[] {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
    return stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  } catch {
    return [];
  }
}

/** When a process started, which tells it from a later one with its pid. Only Linux says. */
export const processStart = (pid: number): string | undefined => statFields(pid)[19];

/** Where our pids mean something. Containers can share a host name and still not see each other's processes. */
export function pidScope(): string {
  try {
    return `${hostname()} ${readlinkSync('/proc/self/ns/pid')}`;
  } catch {
    return hostname();
  }
}

/** True only if a process of this machine has certainly ended. */
export function hasEnded(pid: number, start?: string | null): boolean {
  try {
    process.kill(pid, 0);
  } catch (error) {
    if (codeOf(error) === 'ESRCH') return true;
  }
  const isZombie = statFields(pid)[0] === 'Z';
  return isZombie || Boolean(start && (processStart(pid) ?? start) !== start);
}
