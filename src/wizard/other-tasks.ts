import type { ClaimUsage } from '../audit/audit-index.ts';
import { releasedVolumes } from '../audit/checks/idle.ts';
import { audit } from '../audit/command.ts';
import { rowOf, type VolumeRow } from '../audit/report.ts';
import { kindName } from '../kube/objects/kinds.ts';
import type { StatefulSet, StorageClass } from '../kube/objects/types.ts';
import { classOfClaim, provisions, requestOf, templateClaims } from '../kube/objects/volumes.ts';
import { move } from '../operations/move/command.ts';
import { rebind } from '../operations/rebind/command.ts';
import { rename } from '../operations/rename/command.ts';
import { resize } from '../operations/resize/command.ts';
import { retain } from '../operations/retain/command.ts';
import {
  askClaim,
  askClaimName,
  askClass,
  askLargerSize,
  askOtherTask,
  askVolume,
  type OtherTask,
} from './questions/other-tasks.ts';
import type { WizardContext, Task } from './task.ts';

function boundClaims({ storage }: WizardContext): [ClaimUsage, VolumeRow][] {
  return [...storage.usages.values()]
    .filter(({ claim }) => claim.status?.phase === 'Bound')
    .map((usage) => [usage, rowOf(usage)]);
}

function claimNames({ storage }: WizardContext): Set<string> {
  return new Set(storage.objects.PersistentVolumeClaim?.map(({ metadata }) => metadata.name));
}

function provisioningClasses({ storage }: WizardContext): StorageClass[] {
  return [...storage.classes.values()].filter(provisions);
}

/** The StatefulSet and template that the claim comes from, if any. */
function originOf({
  claim,
  workloads,
}: ClaimUsage): { statefulSet: StatefulSet; template: string } | undefined {
  return (workloads as StatefulSet[]).flatMap((statefulSet) =>
    templateClaims(statefulSet, [claim]).map(({ template }) => ({ statefulSet, template })),
  )[0];
}

async function retainTask(context: WizardContext): Promise<Task> {
  const every = { value: undefined, cells: ['All of them'] };
  const usage = await askClaim<ClaimUsage | undefined>('Retain which claim?', boundClaims(context), [every]);
  const selection = usage ? { names: [kindName(usage.claim)] } : { names: [], all: true };
  return {
    words: ['retain', selection.names[0] ?? '--all'],
    run: () => retain(context.session, selection, 'Retain', context.write),
  };
}

async function renameTask(context: WizardContext): Promise<Task> {
  const { claim } = await askClaim('Rename which claim?', boundClaims(context));
  const words = [kindName(claim), await askClaimName('Its new name:', claimNames(context))];
  return { words: ['rename', ...words], run: () => rename(context.session, words, {}, context.write) };
}

async function rebindTask(context: WizardContext): Promise<Task> {
  const volume = await askVolume(releasedVolumes(context.storage));
  const [taken, former = ''] = [claimNames(context), volume.spec.claimRef?.name];
  const suggestion = taken.has(former) ? `${former}-old` : former;
  const name = await askClaimName('The claim that gets it:', taken, { suggestion, replaces: true });
  const [words, replace] = [[kindName(volume), name], taken.has(name) || undefined];
  return {
    words: ['rebind', ...words, ...(replace ? ['--replace'] : [])],
    run: () => rebind(context.session, words, { replace }, context.write),
  };
}

/** A StatefulSet's claims grow together, and its template with them. */
async function resizeTask(context: WizardContext): Promise<Task> {
  const usage = await askClaim('Grow which claim?', boundClaims(context));
  const size = await askLargerSize(requestOf(usage.claim));
  const { statefulSet, template } = originOf(usage) ?? {};
  const target = kindName(statefulSet ?? usage.claim);
  return {
    words: ['resize', target, '--size', size, ...(template ? ['--template', template] : [])],
    run: () => resize(context.session, { names: [target] }, { size, template }, context.write),
  };
}

async function moveTask(context: WizardContext): Promise<Task> {
  const usage = await askClaim('Move which claim?', boundClaims(context));
  const isPresent = ({ metadata }: StorageClass): number =>
    Number(metadata.name === classOfClaim(usage.claim));
  const className = await askClass(provisioningClasses(context).sort((a, b) => isPresent(a) - isPresent(b)));
  const statefulSet = originOf(usage)?.statefulSet;
  // Moving a StatefulSet takes the claims of all its templates along, which is more than was asked if it has several.
  const target = kindName(statefulSet?.spec.volumeClaimTemplates?.length === 1 ? statefulSet : usage.claim);
  return {
    words: ['move', target, '--class', className],
    run: () => move(context.session, { names: [target] }, { className }, context.write),
  };
}

const TASKS: Record<OtherTask, (context: WizardContext) => Task | Promise<Task>> = {
  audit: ({ session }) => ({ words: ['audit'], run: () => audit(session, {}) }),
  retain: retainTask,
  rename: renameTask,
  resize: resizeTask,
  move: moveTask,
  rebind: rebindTask,
};

/** Offers only the tasks for which the namespace has a suitable claim or volume. */
export async function otherTask(context: WizardContext): Promise<Task> {
  const possible: OtherTask[] = ['audit'];
  if (boundClaims(context).length > 0) possible.push('retain', 'rename', 'resize');
  if (possible.includes('retain') && provisioningClasses(context).length > 0) possible.push('move');
  if (releasedVolumes(context.storage).length > 0) possible.push('rebind');
  return TASKS[await askOtherTask(possible)](context);
}
