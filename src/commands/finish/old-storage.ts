import { named, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName, type Ref } from '../../kube/objects/kinds.ts';
import { error, type Finding } from '../../lib/findings.ts';
import { shell } from '../../lib/shell.ts';
import { argoName, isFlux, nameSource } from '../../storage/owners/marks.ts';
import { allSourcesOf, inventoryEntry, reconcilerOf } from '../../storage/owners/sources.ts';

/**
 * Checks whether the sources of the changed objects still have their old storage settings.
 * - Argo CD keeps comparing while paused, so OutOfSync is an error, although it does not say which fields differ.
 * - Flux reads nothing while paused, so its sources are returned as `unseen`. So are those that Argo CD cannot compare.
 */
export function oldStorageInSource(
  state: ClusterState,
  changed: Ref[],
): { errors: Finding[]; unseen: string[] } {
  const errors: Finding[] = [];
  const unseen: string[] = [];
  for (const object of changed) {
    const live = named(state, object.kind, object.name);
    const source = live && allSourcesOf(state, live).at(-1);
    if (source && isFlux(source)) unseen.push(nameSource(source));
    if (source?.kind !== 'Application') continue;
    const application = reconcilerOf(state, source);
    const entry = application && inventoryEntry(application, object);
    if (!application || entry?.isUnknown) unseen.push(nameSource(source));
    if (!entry?.differs || entry.obsolete) continue;
    const message = `${nameSource(source)} shows it as OutOfSync. If its storage differs, a sync would fail or undo the change.`;
    errors.push(
      error('source-unchanged', kindName(object), message, [
        'Commit the change first, and refresh the Application:',
        shell`argocd app get ${argoName(source)} --refresh`,
        'If only other fields differ then, sync the Application by hand.',
      ]),
    );
  }
  return { errors, unseen };
}
