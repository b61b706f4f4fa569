import { imageInEnvironment } from '../../cli/image.ts';
import { NONE } from '../../cli/views/text.ts';
import { restoreOperation } from '../restore/operation.ts';
import { pairsOf } from '../restore/request.ts';
import { snapshotOperation } from '../snapshot/operation.ts';
import { ignoreStatus } from '../../kube/client/api-error.ts';
import { kindName, refOf } from '../../kube/objects/kinds.ts';
import type { Custom } from '../../kube/objects/types.ts';
import { formatDuration } from '../../lib/duration.ts';
import { textAt } from '../../lib/json.ts';
import { setOf } from '../../storage/snapshot-set.ts';
import { claimOfSnapshot } from '../../storage/snapshot-source.ts';
import { usagesByWorkload } from '../../workflow/inventory/inventory.ts';
import { operate } from '../../workflow/operate.ts';
import { workloadsOf } from '../../workflow/selection.ts';
import { boundClaims, claimNames } from './claims.ts';
import { choose, pick } from './questions/choose.ts';
import { once } from './questions/history.ts';
import { askClaim, askClaimName } from './questions/other-tasks.ts';
import { askWhichOf } from './questions/scope.ts';
import type { Task, WizardContext } from './task.ts';

/** Only CSI volumes can have snapshots. A claim whose volume cannot be read is offered too, as it may be CSI. */
export function claimsToSnapshot(context: WizardContext): ReturnType<typeof boundClaims> {
  return boundClaims(context).filter(([{ volume }]) => !volume || volume.spec.csi);
}

/** Newest first. */
export async function snapshotsIn({ session: { cluster } }: WizardContext): Promise<Custom[]> {
  const { namespace } = cluster;
  const snapshots = await once(() => ignoreStatus([403, 404], cluster.list('VolumeSnapshot', { namespace })));
  const created = ({ metadata }: Custom): string => metadata.creationTimestamp ?? '';
  return (snapshots ?? []).toSorted((a, b) => created(b).localeCompare(created(a)));
}

function askStop(): Promise<true | undefined> {
  return choose('It is in use. Stop the application for the snapshot?', [
    { value: undefined, cells: ['Keep it running', 'the snapshot holds what a power cut would leave'] },
    { value: true, cells: ['Stop it', 'a short outage, for a consistent snapshot'] },
  ]);
}

/** The question has said what a snapshot of a running application holds, so the plan only notes it. */
const snapshotAsAnswered: typeof snapshotOperation = {
  ...snapshotOperation,
  plan(...inputs) {
    const plan = snapshotOperation.plan(...inputs);
    const findings = plan.findings.map((one) =>
      one.id === 'snapshot-in-use' ? { ...one, severity: 'info' as const, fix: [] } : one,
    );
    return { ...plan, findings };
  },
};

export async function snapshotTask(context: WizardContext): Promise<Task> {
  const usage = await askClaim('Take a snapshot of which claim?', claimsToSnapshot(context));
  const [workload] = workloadsOf(usage);
  const beside = (workload && usagesByWorkload(context.storage).get(workload)) ?? [];
  const chosen =
    workload && beside.length > 1
      ? await askWhichOf('Take', usage.claim, workload, `a snapshot of each of its ${beside.length} claims`)
      : usage.claim;
  const isInUse = (chosen === workload ? beside : [usage]).some(({ pods }) => pods.length > 0);
  const isAsked = workload !== undefined && isInUse;
  const stop = isAsked ? await askStop() : undefined;
  const request = { command: 'snapshot' as const, target: refOf(chosen), stop };
  return {
    words: ['snapshot', kindName(chosen), ...(stop ? ['--stop'] : [])],
    run: () =>
      operate(context.session, isAsked ? snapshotAsAnswered : snapshotOperation, [request], context.write),
  };
}

function askSnapshot(snapshots: Custom[], now: number): Promise<Custom> {
  return pick('Restore which snapshot?', {
    header: ['SNAPSHOT', 'OF CLAIM', 'SIZE', 'AGE'],
    dispensable: ['SIZE'],
    rows: snapshots.map((snapshot) => {
      const { name, creationTimestamp = '' } = snapshot.metadata;
      const age = formatDuration(1000 * Math.ceil((now - Date.parse(creationTimestamp)) / 1000));
      const size = textAt(snapshot.status, ['restoreSize']) ?? NONE;
      return { value: snapshot, cells: [name, claimOfSnapshot(snapshot) ?? NONE, size, age] };
    }),
  });
}

export async function restoreTask(context: WizardContext): Promise<Task> {
  const snapshots = await snapshotsIn(context);
  const snapshot = await askSnapshot(snapshots, Date.now());
  const taken = claimNames(context);
  const former = claimOfSnapshot(snapshot) ?? snapshot.metadata.name;
  const rest = setOf(snapshot, snapshots)
    .map((one) => ({ snapshot: one.metadata.name, claim: claimOfSnapshot(one) ?? '' }))
    .filter(({ claim }) => claim !== former);
  const goBack =
    rest.length > 0
      ? `${former} and the rest of its set go back; their volumes are retained`
      : `${former} goes back to it; its volume is retained`;
  const inPlace =
    taken.has(former) &&
    (await choose('Restore it where?', [
      { value: false, cells: ['Into a new claim', `${former} stays as it is`] },
      { value: true, cells: ['In place', goBack] },
    ]));
  const suggestion = taken.has(former) ? `${former}-restored` : former;
  const claim = inPlace
    ? former
    : await askClaimName('The claim that gets it:', taken, { suggestion, replaces: true });
  const replace = taken.has(claim) || undefined;
  const others = inPlace && rest.length > 0 ? rest : undefined;
  const image = imageInEnvironment();
  const request = {
    command: 'restore' as const,
    snapshot: snapshot.metadata.name,
    claim,
    others,
    replace,
    image,
  };
  const operands = pairsOf(request).flatMap((pair) => [`volumesnapshot/${pair.snapshot}`, pair.claim]);
  return {
    words: ['restore', ...operands, ...(replace ? ['--replace'] : []), ...(image ? ['--image', image] : [])],
    run: () => operate(context.session, restoreOperation, [request], context.write),
  };
}
