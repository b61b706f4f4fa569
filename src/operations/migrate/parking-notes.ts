import { kindName, kubectlArgs } from '../../kube/objects/kinds.ts';
import type { KubeObject } from '../../kube/objects/types.ts';
import { warning } from '../../messages/findings.ts';
import { shell } from '../../messages/shell.ts';
import { isPausedByHand, nameSource } from '../../owners/marks.ts';
import { recordToJoin } from '../../owners/pause.ts';
import type { PlanBuilder } from '../../planning/builder.ts';
import type { Migration } from './migration.ts';
import { conversionArgs } from './request.ts';

function whatToChange(migration: Migration, source: string): string[] {
  const { deployment, statefulSet, service, transfers, sources, autoscalers, request } = migration;
  const list = (objects: (KubeObject | undefined)[]): string =>
    objects.flatMap((object) => (object ? kindName(object) : [])).join(' and ');
  const old = list([deployment, ...transfers.map(({ claim, successor }) => successor && claim)]);
  const retargeted = autoscalers.length > 0 ? `, and ${list(autoscalers)} pointed at it` : '';
  const change = `${list([statefulSet, service])} in place of ${old}${retargeted}`;
  if (sources.some(isPausedByHand)) return [`Next: in ${source}, put ${change}, and unpause it.`];
  if (sources.at(-1)?.kind === 'Helm') return [`Next: upgrade ${source} to a chart with ${change}.`];
  if (sources.some(({ kind }) => kind === 'Helm'))
    return [`Next: in the repository of ${source}, switch to a chart with ${change}, and push.`];
  const convert = shell`kubectl storage convert -f DIR --in-place --deployment ${request.deployment} ${conversionArgs(request)}`;
  const commit = `Next: in the repository of ${source}, put ${change}, and push.`;
  return request.fromManifests ? [commit] : [`${commit} This rewrites plain manifests:`, convert];
}

/** The live claim has fields, such as a default class, that its manifest may lack. */
function templatesToMatch({ statefulSet, request }: Migration): string[] {
  if (request.fromManifests || !statefulSet.spec.volumeClaimTemplates?.length) return [];
  return [
    'Claim templates cannot be changed, so the new manifest must have exactly these:',
    shell`kubectl get ${kubectlArgs(statefulSet)} -o ${'jsonpath={.spec.volumeClaimTemplates}'}`,
  ];
}

/** Says what the Deployment's source must get before `finish`, if it has one. */
export function explainParking(builder: PlanBuilder, migration: Migration, reconcilers: KubeObject[]): void {
  const { deployment, sources } = migration;
  const source = sources.at(-1);
  if (!source) return;
  const paused = reconcilers
    .filter((one) => recordToJoin(one))
    .map(({ kind, metadata }) => `${kind} ${metadata.name}`);
  builder.notes.push(
    ...whatToChange(migration, nameSource(source)),
    ...templatesToMatch(migration),
    `Then, to remove what is parked${paused.length > 0 ? ` and unpause ${paused.join(' and ')}` : ''}:`,
    shell`kubectl storage finish ${kindName(deployment)} -n ${builder.namespace}`,
  );
  const message = `If ${nameSource(source)} already has the StatefulSet, its next sync or upgrade brings it back, on an empty claim.`;
  const fix =
    source.kind === 'Helm' ? 'Afterwards, upgrade the release to the old chart.' : 'Revert the commit first.';
  builder.undoWarnings.push(warning('source-changed', kindName(deployment), message, fix));
}
