import { kindName, KINDS } from '../../kube/objects/kinds.ts';
import { belongsTo } from '../../kube/objects/pods.ts';
import { HOSTNAME } from '../../kube/objects/scheduling.ts';
import type { Claim, Deployment, KubeObject } from '../../kube/objects/types.ts';
import { isShared } from '../../kube/objects/volumes.ts';
import { isWorkload } from '../../kube/objects/workloads.ts';
import { error, info, warning, type Finding } from '../../lib/findings.ts';
import { mentioning } from '../../lib/shell.ts';
import { freeToLeave, isForOneNode, nodeNamedBy } from '../../planning/conversion/same-node.ts';
import { replacedClaims, type Conversion, type ConversionInput } from '../../planning/conversion/types.ts';
import { hasKind } from '../../yaml/shapes.ts';
import type { Catalog } from './catalog.ts';
import { volumeOf } from './volumes.ts';

type Case = ConversionInput & Conversion & { catalog: Catalog };

/** Errors that rule out the conversion before it is planned. */
export function checkDeployment(deployment: Deployment): Finding[] {
  const { apiVersion, metadata } = deployment;
  if (apiVersion !== KINDS.Deployment.apiVersion) {
    const message = `Kubernetes serves a Deployment only as apps/v1, and this one is ${apiVersion}.`;
    const fix = 'Change it to apps/v1, which needs a spec.selector, and convert again.';
    return [error('api-version-removed', kindName(deployment), message, fix)];
  }
  const owner = metadata.ownerReferences?.find(({ controller }) => controller);
  if (!owner) return [];
  const message = `${owner.kind} ${owner.name} controls this Deployment, and would create it again after the conversion.`;
  return [
    error(
      'controller-owned',
      kindName(deployment),
      message,
      'Configure that operator to create a StatefulSet instead.',
    ),
  ];
}

function definedOnce({ deployment, claims, catalog }: Case): Finding[] {
  const fix = 'Pass only the files that are applied together.';
  return [
    catalog.named('Deployment', deployment.metadata.name, deployment),
    ...claims.map(({ claim }) => catalog.named('PersistentVolumeClaim', claim.metadata.name, claim)),
  ]
    .filter((copies) => copies.length > 1)
    .map((copies) =>
      error('defined-twice', kindName(copies[0]!), `The files define it ${copies.length} times.`, fix),
    );
}

function namesFree({ deployment, statefulSet, claims, catalog }: Case): Finding[] {
  const message = `${kindName(deployment)} needs this name, and the files already use it.`;
  return [
    ...catalog.named('StatefulSet', statefulSet.metadata.name, deployment),
    ...replacedClaims(claims).flatMap(({ newName }) =>
      catalog.named('PersistentVolumeClaim', newName, deployment),
    ),
  ].map((object) =>
    error('name-in-files', kindName(object), message, 'Choose another name for the StatefulSet with --name.'),
  );
}

/** `kubectl get` output includes the Deployment's ReplicaSets and pods, which are deleted with it. */
function isPartOf(object: KubeObject, deployment: Deployment): boolean {
  const workload = { kind: 'Deployment', name: deployment.metadata.name };
  if (hasKind(object, 'Pod')) return belongsTo(object, workload);
  return [{ kind: object.kind, name: object.metadata.name }, ...(object.metadata.ownerReferences ?? [])].some(
    ({ kind, name }) => kind === workload.kind && name === workload.name,
  );
}

function nothingLeftBehind({ deployment, statefulSet, claims, autoscalers, catalog }: Case): Finding[] {
  const stillNaming = (old: KubeObject, successor: string): Finding[] => {
    const inFields = catalog.mentionsOf(old).flatMap(({ by, mounts }) => (mounts ? [] : by));
    const inText = catalog.namersOf(old).filter((by) => by === deployment || !isPartOf(by, deployment));
    return [...new Set([...inFields, ...inText])]
      .filter((by) => !autoscalers.includes(by))
      .map((by) => {
        const fix = 'rules' in by ? `Grant the same rights on ${successor}.` : `Point it at ${successor}.`;
        return warning('reference-left', kindName(by), `It still names ${kindName(old)}.`, fix);
      });
  };
  const ofClaims = replacedClaims(claims).flatMap(({ claim, newName }) => {
    const user = catalog.mentionsOf(claim).find(({ by, mounts }) => mounts && !isPartOf(by, deployment));
    if (!user) return stillNaming(claim, `pvc/${newName}`);
    const message = `${kindName(user.by)} also mounts this claim, and would no longer find it after the rename.`;
    const fix = mentioning`Pass --keep-claim ${claim.metadata.name}.`;
    return error('claim-shared-in-files', kindName(claim), message, fix);
  });
  return [...ofClaims, ...stillNaming(deployment, kindName(statefulSet))];
}

/** The claims that keep their name and allow only one node, each with the other objects that mount it. */
function keptWithOthers({ deployment, claims, catalog }: Case): [Claim, KubeObject[]][] {
  return claims
    .filter(({ claim, newName }) => newName === claim.metadata.name && !isShared(claim))
    .map(({ claim }) => {
      const users = catalog.mentionsOf(claim).flatMap(({ by, mounts }) => (mounts ? by : []));
      // The pods, ReplicaSets and Jobs in `kubectl get` output are represented by their controllers.
      const isOwned = (user: KubeObject): boolean =>
        !isWorkload(user) && user.metadata.ownerReferences?.some(({ controller }) => controller) === true;
      return [claim, [...new Set(users)].filter((user) => user !== deployment && !isOwned(user))];
    });
}

/** Applies the rule of `migrate` for a shared single-node claim now, before the files are rewritten. */
function keptClaimsCanBeShared(conversion: Case): Finding[] {
  const { deployment, catalog } = conversion;
  return keptWithOthers(conversion).flatMap(([claim, users]) => {
    const refuse = (others: KubeObject[], why: string, fix: string): Finding => {
      const message = `This single-node claim is shared with ${others.map(kindName).join(', ')}, and ${why}, so migrate would refuse ${kindName(deployment)}.`;
      return error('claim-shared-in-files', kindName(claim), message, fix);
    };
    const sharers = users.filter(isWorkload);
    const lasting = users.filter(({ kind }) => kind === 'DaemonSet' || kind === 'ReplicaSet');
    if (lasting.length > 0)
      return refuse(
        lasting,
        'only Deployments and StatefulSets may share it',
        'Take the claim out of those.',
      );
    if (sharers.length > 0 && !isForOneNode(claim))
      return refuse(sharers, 'only one pod may mount it', 'Take the claim out of those.');
    const volume = volumeOf(claim, catalog);
    const free =
      sharers.length > 0 ? freeToLeave([deployment, ...sharers], (pod) => nodeNamedBy(pod, volume)) : [];
    if (free.length > 0) {
      const why = `nothing in the files keeps ${free.map(kindName).join(', ')} on the same node as the others`;
      const fix = `Give each of them a nodeSelector on ${HOSTNAME} for the node where they run, apply that, and convert again.`;
      return refuse(sharers, why, fix);
    }
    return users
      .filter(({ kind }) => kind === 'Job' || kind === 'Pod')
      .map((user) => {
        const message = `${kindName(user)} also mounts this single-node claim, and migrate refuses while it runs.`;
        return warning(
          'claim-shared-in-files',
          kindName(claim),
          message,
          'Let it end, or delete it, before you migrate.',
        );
      });
  });
}

function adoptedClaimsStay({ claims }: Case): Finding[] {
  const message =
    'This claim already has the name that the StatefulSet will look for. It stays in the files, because a sync that prunes would otherwise delete it.';
  return claims
    .filter(({ claim, template, newName }) => template !== undefined && claim.metadata.name === newName)
    .map(({ claim }) => info('claim-adopted', kindName(claim), message));
}

/** Conflicts between a conversion and the other objects in the files. */
export function checkNeighbours(conversion: Case): Finding[] {
  return [definedOnce, namesFree, nothingLeftBehind, keptClaimsCanBeShared, adoptedClaimsStay].flatMap(
    (check) => check(conversion),
  );
}
