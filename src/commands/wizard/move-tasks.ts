import { imageInEnvironment } from '../../cli/image.ts';
import { count } from '../../cli/views/text.ts';
import { move } from '../move/command.ts';
import type { Choices } from '../move/request.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import { isReady } from '../../kube/objects/pods.ts';
import { zoneOf } from '../../kube/objects/scheduling.ts';
import { matchesNodeAffinity } from '../../kube/objects/selectors.ts';
import type { Node, StorageClass } from '../../kube/objects/types.ts';
import { classOfClaim, provisions } from '../../kube/objects/volumes.ts';
import { groupBy } from '../../lib/lists.ts';
import { type ClaimUsage, originOf, usagesByWorkload } from '../../workflow/inventory/inventory.ts';
import { boundClaims } from './claims.ts';
import { askClaim, askClass, askFromClass } from './questions/other-tasks.ts';
import { askPlace, type Places } from './questions/place.ts';
import { askAllNamespaces, askRolling, askWhichOf } from './questions/scope.ts';
import type { Task, WizardContext } from './task.ts';

type Destination = Pick<Choices, 'className' | 'zone' | 'node'>;

export function provisioningClasses({ storage }: WizardContext): StorageClass[] {
  return [...storage.classes.values()].filter(provisions);
}

/** The claims of this namespace by class, for each class from which there is another class to move to. */
export function classesToLeave(context: WizardContext): Map<string, ClaimUsage[]> {
  const others = (name: string): boolean =>
    provisioningClasses(context).some(({ metadata }) => metadata.name !== name);
  return groupBy(
    boundClaims(context).map(([usage]) => usage),
    ({ claim }) => [classOfClaim(claim) || []].flat().filter(others),
  );
}

function canRoll(usage: ClaimUsage): boolean {
  return (originOf(usage)?.statefulSet.spec.replicas ?? 1) > 1;
}

/** The Ready nodes and zones that cannot mount at least one of the volumes. A move anywhere else would do nothing. */
function placesOutOfReach({ storage }: WizardContext, usages: ClaimUsage[]): Places {
  const ready = (storage.objects.Node ?? []).filter(isReady);
  // A hostPath without node affinity has its data on one unknown node, so no node counts as reaching it.
  const reaches = (node: Node, { volume }: ClaimUsage): boolean =>
    volume !== undefined &&
    (volume.spec.nodeAffinity ? matchesNodeAffinity(node, volume) : !volume.spec.hostPath);
  const lacksOne = (nodes: Node[]): boolean =>
    usages.some((usage) => !nodes.some((node) => reaches(node, usage)));
  const zones = groupBy(ready, (node) => [zoneOf(node) ?? []].flat());
  return {
    zones: new Map([...zones].filter(([, nodes]) => lacksOne(nodes))),
    nodes: ready.filter((node) => lacksOne([node])),
  };
}

async function askDestination(context: WizardContext, usages: ClaimUsage[]): Promise<Destination> {
  const place = await askPlace(placesOutOfReach(context, usages));
  const classes = provisioningClasses(context);
  const present = usages.map(({ claim }) => classOfClaim(claim));
  const canStay = present.every((name) => classes.some(({ metadata }) => metadata.name === name));
  if (place && canStay) return place;
  const isPresent = ({ metadata }: StorageClass): number => Number(present.includes(metadata.name));
  return { ...place, className: await askClass(classes.sort((a, b) => isPresent(a) - isPresent(b))) };
}

export async function moveTask(context: WizardContext): Promise<Task> {
  const usage = await askClaim('Move which claim?', boundClaims(context));
  const statefulSet = originOf(usage)?.statefulSet;
  const claims = (statefulSet && usagesByWorkload(context.storage).get(statefulSet)) ?? [];
  const all = `its ${count(claims.length, 'claim')}`;
  const chosen = statefulSet ? await askWhichOf('Move', usage.claim, statefulSet, all) : usage.claim;
  const destination = await askDestination(context, chosen === statefulSet ? claims : [usage]);
  const rolling = canRoll(usage) ? await askRolling() : undefined;
  const { className, zone, node } = destination;
  const image = imageInEnvironment();
  const flags = Object.entries({ class: className, zone, node, image }).flatMap(([flag, value]) =>
    value ? [`--${flag}`, value] : [],
  );
  const target = kindName(chosen);
  return {
    words: ['move', target, ...flags, ...(rolling ? ['--rolling'] : [])],
    run: () => move(context.session, { names: [target] }, { ...destination, rolling, image }, context.write),
  };
}

export async function moveClassTask(context: WizardContext): Promise<Task> {
  const classes = classesToLeave(context);
  const fromClass = await askFromClass(classes);
  const className = await askClass(
    provisioningClasses(context).filter(({ metadata }) => metadata.name !== fromClass),
  );
  const allNamespaces = await askAllNamespaces(context.session.cluster.namespace);
  const rolling = allNamespaces || classes.get(fromClass)?.some(canRoll) ? await askRolling() : undefined;
  const image = imageInEnvironment();
  const flags = [
    ...(image ? ['--image', image] : []),
    ...(rolling ? ['--rolling'] : []),
    ...(allNamespaces ? ['-A'] : []),
  ];
  // Set `parallel`, as a batch on the command line does, so that a refusal says how to go on with the other claims.
  const write = { parallel: 1, ...context.write };
  return {
    words: ['move', '--from-class', fromClass, '--class', className, ...flags],
    run: () =>
      move(context.session, { names: [], allNamespaces }, { fromClass, className, rolling, image }, write),
  };
}
