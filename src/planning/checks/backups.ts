import { all, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName, kubectlArgs, type Kind } from '../../kube/objects/kinds.ts';
import type { Claim } from '../../kube/objects/types.ts';
import { warning, type Finding } from '../../lib/findings.ts';
import { shell } from '../../lib/shell.ts';
import { textAt, valueAt } from '../../lib/json.ts';

/** The kinds of VolSync, K8up, Gemini and Stash that name a claim and back it up or restore it repeatedly. */
export const BACKUP_KINDS: Kind[] = [
  'ReplicationSource',
  'ReplicationDestination',
  'Schedule',
  'PreBackupPod',
  'SnapshotGroup',
  'BackupConfiguration',
];
const CLAIM_FIELDS = ['claimName', 'sourcePVC', 'destinationPVC'];

/** The JSON pointers of the fields that name the claim. Their depth differs from one backup method to the next. */
function pointersTo(claim: string, value: unknown, pointer: string): string[] {
  if (typeof value !== 'object' || value === null) return [];
  const fields = textAt(value, ['kind']) === 'PersistentVolumeClaim' ? ['name'] : CLAIM_FIELDS;
  return Object.entries(value).flatMap(([key, inner]) =>
    inner === claim && fields.includes(key)
      ? `${pointer}/${key}`
      : pointersTo(claim, inner, `${pointer}/${key}`),
  );
}

/** Warns of each backup object that names `claim`, whose volume goes to `successor`. */
export function backupsOfRenamed(state: ClusterState, claim: Claim, successor: Claim): Finding[] {
  const { name, namespace } = successor.metadata;
  return BACKUP_KINDS.flatMap((kind) => all(state, kind)).flatMap((backup) => {
    const pointers = pointersTo(claim.metadata.name, valueAt(backup, ['spec']), '/spec');
    if (pointers.length === 0) return [];
    const patch = JSON.stringify(pointers.map((path) => ({ op: 'replace', path, value: name })));
    const fix =
      namespace === state.namespace
        ? [
            `Afterwards, point it at ${kindName(successor)}, in its source too if it has one:`,
            shell`kubectl patch ${kubectlArgs(backup)} --type=json -p ${patch}`,
          ]
        : `Afterwards, create it again in ${namespace}, for ${kindName(successor)}.`;
    const message = `It names ${kindName(claim)}, so its backups or restores will no longer reach the data.`;
    return warning('backup-names-claim', kindName(backup), message, fix);
  });
}
