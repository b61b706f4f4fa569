import { join } from 'node:path';
import type { Plan } from '../../engine/plan/plan.ts';
import { named, usedBytesOf, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName, targetOf } from '../../kube/objects/kinds.ts';
import type { Workload } from '../../kube/objects/types.ts';
import { requestOf } from '../../kube/objects/volumes.ts';
import { isWorkload } from '../../kube/objects/workloads.ts';
import { groupBy } from '../../lib/lists.ts';
import { inContext, shell } from '../../lib/shell.ts';
import { PlanBuilder } from '../../planning/builder.ts';
import { policyOfClass } from '../../planning/new-volume.ts';
import type { PlanInputs } from '../../planning/planner.ts';
import type { Destination } from '../../steps/copy-to/destination.ts';
import type { Pass } from '../../steps/copy-to/source.ts';
import type { Step } from '../../steps/index.ts';
import { hasFirstPass, checkSources } from './checks.ts';
import { checkFillings } from './filling-checks.ts';
import { type Filling, Fillings } from './filling.ts';
import { addOutage, withoutRestart } from './outage.ts';
import { isFar, showLocal, type Local, type CopyRequest, placeOf } from './request.ts';
import { type Reading, readingsOf } from './sources.ts';
import { type Setting, lastPassOf, prepareReadings, storeDestination, sourceOf } from './steps.ts';

/** Makes the step of one pass over one source. */
type Passes = { reading: Reading; stepOf: (pass: Pass) => Step };

/** The steps of one pass are adjacent in the plan, so that they run in parallel. */
function addPasses({ builder, request }: Setting, passes: Passes[]): void {
  const stage = request.stop ? 'swap' : 'prepare';
  const last = lastPassOf(request);
  for (const { reading, stepOf } of passes)
    if (hasFirstPass(reading, request)) builder.add('prepare', stepOf('first'));
  for (const { stepOf } of passes) builder.add(stage, stepOf(last));
  if (!request.live && !request.fromSnapshot)
    builder.add(stage, { action: 'confirm-idle', label: kindName(request.target) });
}

/** Adds what comes before the copy at the source. Returns the workloads that stop, with `--stop`. */
function prepareSource(setting: Setting, readings: Reading[]): Workload[] | undefined {
  const { builder, request, state } = setting;
  const { kind, name } = request.target;
  prepareReadings(setting, readings);
  const stopped = request.stop ? addOutage(setting, readings) : undefined;
  const subject = kind === 'Deployment' || kind === 'StatefulSet' ? named(state, kind, name) : undefined;
  if (subject)
    builder.add(request.stop ? 'swap' : 'prepare', {
      action: 'confirm-claims',
      workload: targetOf(subject),
      claims: readings.map(({ claim }) => claim.metadata.name),
    });
  return stopped;
}

/**
 * Adds the steps that make the volumes, and those that name or discard them. The latter come last, so that a destination
 * that is out of reach keeps nothing at the source from being put back.
 */
function addDestinations(setting: Setting, fillings: Filling[]): Destination[] {
  const { builder, request } = setting;
  const destinations = fillings.map((filling) => storeDestination(setting, filling));
  const drop =
    isFar(request) && destinations[0] && ({ action: 'drop-permit', destination: destinations[0] } as const);
  if (drop) builder.addRollback('cleanup', drop);
  for (const [index, { reading, existing, className, final }] of fillings.entries()) {
    const destination = destinations[index]!;
    const original = reading?.volume.metadata.name;
    const remark = existing ? undefined : `class ${className}, ${requestOf(final)}`;
    builder.add('prepare', {
      action: 'open-copy',
      destination,
      remark,
      original: request.toContext ? undefined : original,
    });
    builder.addRollback('cleanup', { action: 'discard-copy', destination, original });
  }
  return destinations;
}

function nameCopies(
  { builder, request, there }: Setting,
  fillings: Filling[],
  destinations: Destination[],
): void {
  for (const destination of destinations.length > 1 ? destinations : [])
    if (!destination.claim.uid)
      builder.add('cleanup', { action: 'confirm-names', destination }, { last: true });
  for (const destination of destinations)
    builder.add('cleanup', { action: 'name-copy', destination }, { last: true });
  if (isFar(request) && destinations[0])
    builder.add('cleanup', { action: 'drop-permit', destination: destinations[0] }, { last: true });
  const retained = fillings.filter(
    ({ existing, className }) => !existing && policyOfClass(named(there, 'StorageClass', className)),
  );
  if (retained.length === 0 || request.restoreReclaimPolicy) return;
  builder.notes.push(
    retained.length > 1
      ? 'The new disks outlive their claims. To give them the policy of their class:'
      : 'The new disk outlives its claim. To give it the policy of its class:',
    inContext(
      request.toContext,
      shell`kubectl storage retain --undo ${retained.map(({ final }) => kindName(final))} -n ${there.namespace}`,
    ),
  );
}

function planToClaims(setting: Setting, readings: Reading[], localBytes: number | undefined): void {
  const { builder, request, state, there } = setting;
  const planner = new Fillings(there, request, { source: state, localBytes });
  const groups = request.from ? [[undefined]] : [...groupBy(readings, ({ replica }) => [replica]).values()];
  const fillings = groups.flatMap((group) => planner.of(group));
  const bytesOf = ({ reading }: Filling): number | undefined =>
    reading ? usedBytesOf(state, reading.claim) : localBytes;
  builder.findings.push(...checkFillings(there, fillings, request, state.namespace, bytesOf));
  const destinations = addDestinations(setting, fillings);
  const stopped = prepareSource(setting, readings);
  const passes = fillings.flatMap(({ reading, isDirect }, index): Passes[] => {
    if (!reading) return [];
    const ends = { source: sourceOf(setting, reading, isDirect, stopped), destination: destinations[index]! };
    return [{ reading, stepOf: (pass) => ({ action: 'copy-to-claim', pass, ...ends }) }];
  });
  if (request.from) {
    const shown = showLocal(request.from, 'input');
    builder.add('prepare', { action: 'copy-in', shown, destination: destinations[0]!, bytes: localBytes });
  } else addPasses(setting, passes);
  nameCopies(setting, fillings, destinations);
}

function planToLocal(setting: Setting, readings: Reading[], to: Local): void {
  const { builder, request } = setting;
  const shown = showLocal(to, 'output');
  const hasSubfolders = to.kind === 'folder' && isWorkload(request.target);
  const originals = readings.map(({ volume }) => volume.metadata.name);
  if (to.kind !== 'stream') builder.addRollback('cleanup', { action: 'discard-files', shown, originals });
  const stopped = prepareSource(setting, readings);
  const passes = readings.map((reading): Passes => {
    const subfolder = hasSubfolders ? reading.claim.metadata.name : undefined;
    const fields = {
      source: sourceOf(setting, reading, false, stopped),
      shown: subfolder ? join(shown, subfolder) : shown,
      subfolder,
    };
    return { reading, stepOf: (pass) => ({ action: 'copy-out', pass, ...fields }) };
  });
  addPasses(setting, passes);
  const subfolders = hasSubfolders ? readings.map(({ claim }) => claim.metadata.name) : [];
  if (to.kind !== 'stream')
    builder.add('cleanup', { action: 'name-files', shown, subfolders }, { last: true });
}

function titleOf(request: CopyRequest): string {
  const { target, from, to, claim } = request;
  if (from) return `Copy ${showLocal(from, 'input')} to ${kindName(target)}`;
  if (to) return `Copy ${kindName(target)} to ${showLocal(to, 'output')}`;
  return `Copy ${kindName(target)} to${claim ? ` pvc/${claim}${placeOf(request)}` : placeOf(request).slice(' in'.length)}`;
}

export function planCopy(state: ClusterState, request: CopyRequest, inputs: PlanInputs): Plan {
  const builder = new PlanBuilder(request, request.target, state.namespace);
  const readings = request.from ? [] : readingsOf(builder, state, request);
  builder.findings.push(...checkSources(state, readings, request));
  const setting = {
    builder,
    request,
    state,
    there: inputs.destination ?? state,
    count: readings.length || 1,
  };
  if (request.from ?? readings.length > 0) {
    if (request.to) planToLocal(setting, readings, request.to);
    else planToClaims(setting, readings, inputs.localBytes);
  }
  const plan = builder.build(titleOf(request));
  return request.leaveStopped ? withoutRestart(plan) : plan;
}
