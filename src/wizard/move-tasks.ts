import { usagesByWorkload, type ClaimUsage } from '../audit/audit-index.ts';
import { kindName } from '../kube/objects/kinds.ts';
import type { StorageClass } from '../kube/objects/types.ts';
import { classOfClaim, provisions } from '../kube/objects/volumes.ts';
import { move } from '../operations/move/command.ts';
import { groupBy } from '../plumbing/lists.ts';
import { count } from '../ui/text.ts';
import { boundClaims, originOf } from './claims.ts';
import { askClaim, askClass, askFromClass } from './questions/other-tasks.ts';
import { askAllNamespaces, askRolling, askWhichOf } from './questions/scope.ts';
import type { Task, WizardContext } from './task.ts';

export function provisioningClasses({ storage }: WizardContext): StorageClass[] {
  return [...storage.classes.values()].filter(provisions);
}

/** The classes that have claims here, and another class for those to go to. */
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

export async function moveTask(context: WizardContext): Promise<Task> {
  const usage = await askClaim('Move which claim?', boundClaims(context));
  const statefulSet = originOf(usage)?.statefulSet;
  const claims = (statefulSet && usagesByWorkload(context.storage).get(statefulSet)) ?? [];
  const all = `its ${count(claims.length, 'claim')}, and the class of new replicas`;
  const target = kindName(
    statefulSet ? await askWhichOf('Move', usage.claim, statefulSet, all) : usage.claim,
  );
  const isPresent = ({ metadata }: StorageClass): number =>
    Number(metadata.name === classOfClaim(usage.claim));
  const className = await askClass(provisioningClasses(context).sort((a, b) => isPresent(a) - isPresent(b)));
  const rolling = canRoll(usage) ? await askRolling() : undefined;
  return {
    words: ['move', target, '--class', className, ...(rolling ? ['--rolling'] : [])],
    run: () => move(context.session, { names: [target] }, { className, rolling }, context.write),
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
  const flags = [...(rolling ? ['--rolling'] : []), ...(allNamespaces ? ['-A'] : [])];
  // As on the command line of a batch, so that a refusal says how to go on with the others.
  const write = { parallel: 1, ...context.write };
  return {
    words: ['move', '--from-class', fromClass, '--class', className, ...flags],
    run: () => move(context.session, { names: [], allNamespaces }, { fromClass, className, rolling }, write),
  };
}
