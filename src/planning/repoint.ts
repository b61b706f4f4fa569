import { kindName } from '../kube/objects/kinds.ts';
import type { Workload } from '../kube/objects/types.ts';
import type { Path } from '../lib/json.ts';
import type { Edit } from '../steps/edit.ts';
import { editOf } from './builder.ts';

/** The edit that makes a stopped workload mount claim `to` instead of `from`; undefined if it does not mount `from`. */
export function repointing(workload: Workload, from: string, to: string): Edit | undefined {
  const fields = (workload.spec.template.spec.volumes ?? []).flatMap((volume, index): [Path, string][] =>
    volume.persistentVolumeClaim?.claimName === from
      ? [[['spec', 'template', 'spec', 'volumes', index, 'persistentVolumeClaim', 'claimName'], to]]
      : [],
  );
  const edit = editOf(workload, `Point ${kindName(workload)} at pvc/${to}`, fields);
  // On a running workload the edit would start a rollout, and so a second pod on the disk.
  const stillStopped = { path: ['spec', 'replicas'], from: 0, to: 0 };
  return edit && { ...edit, changes: [stillStopped, ...edit.changes] };
}
