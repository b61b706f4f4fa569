import type { Conversion, ConversionInput } from '../conversion/types.ts';
import { kindName, KINDS } from '../kube/objects/kinds.ts';
import { belongsTo } from '../kube/objects/pods.ts';
import type { Deployment, KubeObject } from '../kube/objects/types.ts';
import { hasKind } from '../manifest-files/shapes.ts';
import { error, warning, type Finding } from '../messages/findings.ts';
import { shell } from '../messages/shell.ts';
import type { Catalog } from './catalog.ts';

type Case = ConversionInput & Conversion & { catalog: Catalog };

/** Why there is no use in even planning its conversion. */
export function checkDeployment(deployment: Deployment): Finding[] {
  const { apiVersion, metadata } = deployment;
  if (apiVersion !== KINDS.Deployment.apiVersion) {
    const message = `Kubernetes serves a Deployment only as apps/v1, and this one is ${apiVersion}.`;
    const fix = 'Change it to apps/v1, which needs a spec.selector, and convert again.';
    return [error('api-version-removed', kindName(deployment), message, fix)];
  }
  const owner = metadata.ownerReferences?.find(({ controller }) => controller);
  if (!owner) return [];
  const message = `${owner.kind} ${owner.name} controls it, and would create it again.`;
  return [error('controller-owned', kindName(deployment), message, 'Ask its operator for a StatefulSet.')];
}

function definedOnce({ deployment, claims, catalog }: Case): Finding[] {
  return [
    catalog.named('Deployment', deployment.metadata.name, deployment),
    ...claims.map(({ claim }) => catalog.named('PersistentVolumeClaim', claim.metadata.name, claim)),
  ]
    .filter((copies) => copies.length > 1)
    .map(([first, ...others]) =>
      error(
        'defined-twice',
        kindName(first!),
        `The files define it ${others.length + 1} times.`,
        'Pass only the files that are applied together.',
      ),
    );
}

function namesFree({ deployment, statefulSet, claims, catalog }: Case): Finding[] {
  return [
    ...catalog.named('StatefulSet', statefulSet.metadata.name, deployment),
    ...claims
      .filter(({ template }) => template !== undefined)
      .flatMap(({ newName }) => catalog.named('PersistentVolumeClaim', newName, deployment)),
  ].map((object) =>
    error(
      'name-in-files',
      kindName(object),
      `${kindName(deployment)} needs this name, and the files already use it.`,
      'Choose another with --name.',
    ),
  );
}

/** A dump holds the Deployment's ReplicaSets and pods, which go with it. */
function isPartOf(object: KubeObject, deployment: Deployment): boolean {
  const workload = { kind: 'Deployment', name: deployment.metadata.name };
  if (hasKind(object, 'Pod')) return belongsTo(object, workload);
  return [{ kind: object.kind, name: object.metadata.name }, ...(object.metadata.ownerReferences ?? [])].some(
    ({ kind, name }) => kind === workload.kind && name === workload.name,
  );
}

function nothingLeftBehind({ deployment, statefulSet, claims, autoscalers, catalog }: Case): Finding[] {
  const renamed = claims.filter(({ template }) => template !== undefined);
  const stale = (by: KubeObject, old: KubeObject, successor: string): Finding =>
    warning('reference-left', kindName(by), `It still names ${kindName(old)}.`, `Point it at ${successor}.`);
  const ofClaims = renamed.flatMap(({ claim, newName }) => {
    const mentions = catalog.mentionsOf(claim);
    const user = mentions.find(({ by, mounts }) => mounts && !isPartOf(by, deployment));
    if (!user)
      return mentions.filter(({ mounts }) => !mounts).map(({ by }) => stale(by, claim, `pvc/${newName}`));
    const message = `${kindName(user.by)} mounts it too, and would lose it if it were renamed.`;
    return [
      error(
        'claim-shared-in-files',
        kindName(claim),
        message,
        shell`Pass --keep-claim ${claim.metadata.name}.`,
      ),
    ];
  });
  const ofDeployment = catalog
    .mentionsOf(deployment)
    .filter(({ by }) => !autoscalers.includes(by))
    .map(({ by }) => stale(by, deployment, kindName(statefulSet)));
  return [...ofClaims, ...ofDeployment];
}

/** What the other objects in the files have against a conversion. */
export function checkNeighbours(conversion: Case): Finding[] {
  return [definedOnce, namesFree, nothingLeftBehind].flatMap((check) => check(conversion));
}
