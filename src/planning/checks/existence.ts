import { all, allObjects, named, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName, KINDS, type Ref } from '../../kube/objects/kinds.ts';
import { didYouMean } from '../../kube/objects/names.ts';
import type { KubeObject } from '../../kube/objects/types.ts';
import { error, type Finding } from '../../lib/findings.ts';
import { shell, type Advice } from '../../lib/shell.ts';

export function notFound(state: ClusterState, target: Ref): Finding[] {
  const { kind, name } = target;
  if (named(state, kind, name) || state.unreadable.includes(kind)) return [];
  const { namespaced, short } = KINDS[kind];
  const where = namespaced ? ` in namespace ${state.namespace}` : '';
  const names = all(state, kind).map(({ metadata }) => metadata.name);
  const isStatefulSet = kind === 'Deployment' && named(state, 'StatefulSet', name);
  const listThem = ['See which there are:', shell`kubectl get ${short} ${namespaced ? ['-A'] : []}`];
  const nameIt = [
    `There is a StatefulSet of that name. A bare name means a Deployment, so name it as sts/${name}.`,
  ];
  const fix = isStatefulSet ? nameIt : (didYouMean(name, names) ?? listThem);
  return [error('not-found', kindName(target), `There is no such ${kind}${where}.`, fix)];
}

export function nameTaken(state: ClusterState, object: KubeObject, fix: Advice | Advice[]): Finding[] {
  const isTaken = allObjects(state).some(
    ({ kind, metadata }) => kind === object.kind && metadata.name === object.metadata.name,
  );
  return isTaken ? [error('name-taken', kindName(object), 'It exists already.', fix)] : [];
}
