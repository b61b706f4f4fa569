import type { Journal } from '../../engine/journal/read.ts';
import { storedSteps } from '../../engine/run-plan.ts';
import { Cluster } from '../../kube/client/cluster.ts';
import { named } from '../../kube/objects/cluster-state.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import { error, type Finding } from '../../lib/findings.ts';
import { howToChangeOwner, shardsLeftBehind, templateShared } from '../../planning/checks/operators.ts';
import { readClusterState } from '../../planning/preflight/read-state.ts';
import { isFlux, nameSource } from '../../storage/owners/marks.ts';
import { settingsToChange } from '../../storage/owners/operators.ts';
import { allSourcesOf } from '../../storage/owners/sources.ts';
import { oldStorageInSource } from './old-storage.ts';
import { sourceUnseen } from './source-check.ts';

/** Refuses to unpause an operator whose resource still asks for other claim templates than its StatefulSets have. */
export async function ownerUnchanged(cluster: Cluster, journal: Journal): Promise<Finding[]> {
  const step = storedSteps(journal, 'finish').find((one) => one.action === 'await-owner');
  if (!step) return [];
  const { object, statefulSet } = step;
  const scope = { namespace: journal.plan.namespace, kinds: [], targets: [object] };
  const state = await readClusterState(cluster, scope);
  const resource = named(state, object.kind, object.name);
  const live = named(state, 'StatefulSet', statefulSet.name);
  if (!resource || !live) return [];
  const shards = shardsLeftBehind(state, resource, live);
  if (shards.length > 0) return shards.map((one) => templateShared(resource, one));
  const source = allSourcesOf(state, resource).at(-1);
  // Flux applies nothing while it is paused, so the step waits for the change once Flux has been unpaused.
  if (source && isFlux(source)) return [sourceUnseen(nameSource(source))];
  const settings = settingsToChange(resource, live);
  // The resource may be right, and its repository not.
  if (settings.length === 0) {
    const { errors, unseen } = oldStorageInSource(state, [object]);
    return [...errors, ...unseen.map(sourceUnseen)];
  }
  const message = `It asks for other claim templates than ${kindName(live)} has, so its operator would undo the change.`;
  return [
    error('source-unchanged', kindName(resource), message, howToChangeOwner(state, resource, settings)),
  ];
}
