import type { Holding } from '../checks/audit/estate.ts';
import { releasedVolumes } from '../checks/audit/idle.ts';
import { rowOf, type VolumeRow } from '../checks/audit/report.ts';
import { spell } from '../model/kinds.ts';
import type { StatefulSet, StorageClass } from '../model/objects.ts';
import { classOfClaim, provisions, requestOf, templateClaims } from '../model/volumes.ts';
import {
  askChore,
  askClaim,
  askClaimName,
  askClass,
  askLargerSize,
  askVolume,
  type Chore,
} from '../ui/wizard/chores.ts';
import { audit } from './audit.ts';
import { move } from './move.ts';
import { rebind } from './rebind.ts';
import { rename } from './rename.ts';
import { resize } from './resize.ts';
import { retain } from './retain.ts';
import type { Place, Task } from './wizard-task.ts';

function boundClaims({ estate }: Place): [Holding, VolumeRow][] {
  return [...estate.holdings.values()]
    .filter(({ claim }) => claim.status?.phase === 'Bound')
    .map((holding) => [holding, rowOf(holding)]);
}

function claimNames({ estate }: Place): Set<string> {
  return new Set(estate.objects.PersistentVolumeClaim?.map(({ metadata }) => metadata.name));
}

function provisioningClasses({ estate }: Place): StorageClass[] {
  return [...estate.classes.values()].filter(provisions);
}

/** The StatefulSet and template that the claim comes from, if any. */
function originOf({ claim, workloads }: Holding): { statefulSet: StatefulSet; template: string } | undefined {
  return (workloads as StatefulSet[]).flatMap((statefulSet) =>
    templateClaims(statefulSet, [claim]).map(({ template }) => ({ statefulSet, template })),
  )[0];
}

async function retainTask(place: Place): Promise<Task> {
  const every = { value: undefined, cells: ['All of them'] };
  const holding = await askClaim<Holding | undefined>('Retain which claim?', boundClaims(place), [every]);
  const selection = holding ? { names: [spell(holding.claim)] } : { names: [], all: true };
  return {
    words: ['retain', selection.names[0] ?? '--all'],
    run: () => retain(place.session, selection, 'Retain', place.write),
  };
}

async function renameTask(place: Place): Promise<Task> {
  const { claim } = await askClaim('Rename which claim?', boundClaims(place));
  const words = [spell(claim), await askClaimName('Its new name:', claimNames(place))];
  return { words: ['rename', ...words], run: () => rename(place.session, words, {}, place.write) };
}

async function rebindTask(place: Place): Promise<Task> {
  const volume = await askVolume(releasedVolumes(place.estate));
  const [taken, former = ''] = [claimNames(place), volume.spec.claimRef?.name];
  const suggestion = taken.has(former) ? `${former}-old` : former;
  const name = await askClaimName('The claim that gets it:', taken, { suggestion, replaces: true });
  const [words, replace] = [[spell(volume), name], taken.has(name) || undefined];
  return {
    words: ['rebind', ...words, ...(replace ? ['--replace'] : [])],
    run: () => rebind(place.session, words, { replace }, place.write),
  };
}

/** A StatefulSet's claims grow together, and its template with them. */
async function resizeTask(place: Place): Promise<Task> {
  const holding = await askClaim('Grow which claim?', boundClaims(place));
  const size = await askLargerSize(requestOf(holding.claim));
  const { statefulSet, template } = originOf(holding) ?? {};
  const target = spell(statefulSet ?? holding.claim);
  return {
    words: ['resize', target, '--size', size, ...(template ? ['--template', template] : [])],
    run: () => resize(place.session, [target], { size, template }, place.write),
  };
}

async function moveTask(place: Place): Promise<Task> {
  const holding = await askClaim('Move which claim?', boundClaims(place));
  const isPresent = ({ metadata }: StorageClass): number =>
    Number(metadata.name === classOfClaim(holding.claim));
  const className = await askClass(provisioningClasses(place).sort((a, b) => isPresent(a) - isPresent(b)));
  const statefulSet = originOf(holding)?.statefulSet;
  // Moving a StatefulSet takes the claims of all its templates along, which is more than was asked if it has several.
  const target = spell(statefulSet?.spec.volumeClaimTemplates?.length === 1 ? statefulSet : holding.claim);
  return {
    words: ['move', target, '--class', className],
    run: () => move(place.session, [target], { className }, place.write),
  };
}

const TASKS: Record<Chore, (place: Place) => Task | Promise<Task>> = {
  audit: ({ session }) => ({ words: ['audit'], run: () => audit(session, {}) }),
  retain: retainTask,
  rename: renameTask,
  resize: resizeTask,
  move: moveTask,
  rebind: rebindTask,
};

/** Only what there is something to do it to is offered. */
export async function choreTask(place: Place): Promise<Task> {
  const possible: Chore[] = ['audit'];
  if (boundClaims(place).length > 0) possible.push('retain', 'rename', 'resize');
  if (possible.includes('retain') && provisioningClasses(place).length > 0) possible.push('move');
  if (releasedVolumes(place.estate).length > 0) possible.push('rebind');
  return TASKS[await askChore(possible)](place);
}
