// Postgres refuses to run as root. So root runs it as nobody, who must still be able to enter root's folders.
import { spawnSync } from 'node:child_process';

const NOBODY = 65534;

export interface Disguise {
  /** Goes before the command. */
  prefix: string[];
  /** Who owns the files that it makes. */
  uid: number;
}

const IN_A_USER_NAMESPACE: Disguise = { prefix: ['unshare', `--map-user=${NOBODY}`, `--map-group=${NOBODY}`], uid: 0 };

/** For where user namespaces are forbidden, as in a default Docker container. */
const WITH_ROOTS_FILE_ACCESS: Disguise = {
  prefix: [
    ...['setpriv', `--reuid=${NOBODY}`, `--regid=${NOBODY}`, '--clear-groups'],
    // Without the secure bit, access(2) would leave the capability out of account.
    ...['--inh-caps=+dac_override', '--ambient-caps=+dac_override', '--securebits=+no_setuid_fixup'],
  ],
  uid: NOBODY,
};

/** Undefined for an ordinary user, who needs none. */
export function disguiseForRoot(): Disguise | undefined {
  if (process.getuid?.() !== 0) return undefined;
  const [program = '', ...args] = IN_A_USER_NAMESPACE.prefix;
  return spawnSync(program, [...args, 'true']).status === 0 ? IN_A_USER_NAMESPACE : WITH_ROOTS_FILE_ACCESS;
}
