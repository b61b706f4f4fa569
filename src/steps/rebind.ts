import { randomUUID } from 'node:crypto';
import * as z from 'zod/mini';
import { kindName, kubectlArgs, ref, refOf } from '../kube/objects/kinds.ts';
import { OUR_PREFIX } from '../kube/objects/metadata.ts';
import { BOUND_BY_CONTROLLER } from '../kube/objects/spare-volumes.ts';
import type { Claim, Volume } from '../kube/objects/types.ts';
import { areBound, policyOf } from '../kube/objects/volumes.ts';
import { Failure } from '../lib/errors.ts';
import { setAt } from '../lib/json.ts';
import { shell, withArgs, script } from '../lib/shell.ts';
import { claimTarget, volumeName } from '../storage/fields.ts';
import { setRetirement } from '../storage/retirement.ts';
import { backoffDelays, endsInTime } from './shared/backoff.ts';
import { defineStep, watching, WRITES_AT_ONCE, writing, type StepContext } from './step.ts';

const TOUCHED = `${OUR_PREFIX}touched`;

const rebindSchema = z.strictObject({
  action: z.literal('rebind'),
  volume: volumeName,
  /** The volume's current claim; absent if it has none. */
  from: z.optional(claimTarget),
  to: claimTarget,
  /** Only reserve the volume for the claim's name, since the claim does not exist yet. */
  reserve: z.optional(z.boolean()),
});
type Rebind = z.infer<typeof rebindSchema>;

function refersTo(volume: Volume, claim: Rebind['from']): boolean {
  const { claimRef } = volume.spec;
  return claimRef?.name === claim?.name && claimRef?.namespace === claim?.namespace;
}

/** `claimRef` is replaced, never cleared: any matching claim in the cluster could bind a volume without one. */
function setClaimRef(volume: Volume, step: Rebind, uid: string | undefined): void {
  if (refersTo(volume, step.to) && (step.reserve || volume.spec.claimRef?.uid === uid)) return;
  if (!refersTo(volume, step.from) && !refersTo(volume, step.to)) {
    const { namespace, name } = volume.spec.claimRef ?? {};
    throw new Failure(
      `${kindName(volume)} now belongs to ${name ? `claim ${namespace}/${name}` : 'no claim'}, which the plan did not expect.`,
    );
  }
  if (policyOf(volume) !== 'Retain' || volume.metadata.deletionTimestamp) {
    const state = volume.metadata.deletionTimestamp
      ? 'is being deleted'
      : `has been set back to ${policyOf(volume)}`;
    throw new Failure(`${kindName(volume)} ${state}, so it is not safe to move.`, [
      'Find out what changed it.',
    ]);
  }
  const { namespace, name } = step.to;
  volume.spec.claimRef = { apiVersion: 'v1', kind: 'PersistentVolumeClaim', namespace, name, uid };
  setRetirement(volume, undefined);
  // With this annotation, the PV controller treats the binding as its own and may clear it.
  setAt(volume, ['metadata', 'annotations', BOUND_BY_CONTROLLER], undefined);
}

async function readTargetClaim({ to, volume }: Rebind, context: StepContext): Promise<Claim> {
  const claim = await context.cluster.get(to);
  if (!claim || claim.metadata.deletionTimestamp)
    throw new Failure(`${kindName(to)} has been deleted. Resuming creates it again.`);
  if (claim.spec.volumeName !== volume) {
    throw new Failure(`${kindName(to)} has been replaced by another claim of that name.`);
  }
  return claim;
}

/**
 * Annotates the claim so that the PV controller looks at it now. A change to the volume does not trigger that, and the
 * controller resyncs only every 15 s. Undefined if the claim is gone.
 */
export async function touch(claim: Claim, context: StepContext): Promise<Claim | undefined> {
  const { uid } = claim.metadata;
  const annotate = (draft: Claim): void => {
    if (draft.metadata.uid === uid)
      setAt(draft, ['metadata', 'annotations', TOUCHED], new Date().toISOString());
  };
  const touched = await context.change(refOf<'PersistentVolumeClaim'>(claim), annotate, { known: claim });
  return touched?.metadata.uid === uid ? touched : undefined;
}

async function touchUntilBound(claim: Claim, step: Rebind, context: StepContext): Promise<void> {
  const { to } = step;
  const claims = context.cluster.informer('PersistentVolumeClaim', to.namespace);
  const { uid } = claim.metadata;
  const outstanding = (): string | undefined => {
    const live = claims.find(to.name);
    return live && live.metadata.uid === uid && live.status?.phase === 'Bound'
      ? undefined
      : `${kindName(to)} is not yet Bound`;
  };
  for (const timeoutMs of backoffDelays(context.timeoutMs)) {
    const latest = claims.find(to.name);
    if (!(await touch(latest && latest.metadata.uid === uid ? latest : claim, context)))
      await readTargetClaim(step, context);
    if (await endsInTime(context.until({ informers: [claims], outstanding, timeoutMs }))) return;
  }
  throw new Failure(`${kindName(to)} did not become Bound.`, [shell`kubectl describe ${kubectlArgs(to)}`]);
}

export const rebind = defineStep(rebindSchema, {
  describe: ({ to, reserve }) =>
    `${reserve ? 'Reserve the volume for' : 'Bind the volume to'} ${kindName(to)}`,
  kubectl({ volume, to, reserve }) {
    const metadata = { annotations: { [BOUND_BY_CONTROLLER]: null } };
    const { namespace, name } = to;
    const claimRef = { namespace, name, uid: reserve ? null : 'UID', resourceVersion: null };
    const patch = shell`kubectl patch pv ${volume} --type=merge -p`;
    const json = JSON.stringify({ metadata, spec: { claimRef } });
    if (reserve) return [withArgs(patch, json)];
    const [beforeUid = '', afterUid = ''] = json.split(/(?<=")UID(?=")/);
    return [
      script`uid=$(${shell`kubectl get ${kubectlArgs(to)} -o jsonpath={.metadata.uid}`})`,
      withArgs(patch, script`${beforeUid}"$uid"${afterUid}`),
      shell`kubectl annotate ${kubectlArgs(to)} --overwrite ${script`${TOUCHED}="$(date)"`}`,
      shell`kubectl wait ${kubectlArgs(to)} --for=jsonpath={.status.phase}=Bound`,
    ];
  },
  writes: ({ volume, to, reserve }) => [
    writing('patch', ref('PersistentVolume', volume)),
    ...(reserve ? [] : [writing('patch', to)]),
  ],
  reads: ({ to }) => watching(['PersistentVolumeClaim'], to.namespace),
  async isDone({ volume, to, reserve }, { cluster }) {
    const [live, claim] = await Promise.all([cluster.get(ref('PersistentVolume', volume)), cluster.get(to)]);
    if (!live || reserve) return live !== undefined && refersTo(live, to);
    return claim !== undefined && areBound(live, claim) && claim.status?.phase === 'Bound';
  },
  atOnce: WRITES_AT_ONCE,
  preview({ to: { namespace, name } }, draft) {
    if (draft.kind !== 'PersistentVolume')
      return setAt(draft, ['metadata', 'annotations', TOUCHED], 'dry run');
    const claimRef = { apiVersion: 'v1', kind: 'PersistentVolumeClaim', namespace, name, uid: randomUUID() };
    (draft as Volume).spec.claimRef = claimRef;
  },
  async run(step, context) {
    // Read in parallel with the volume, to save a round trip of downtime.
    const reading = step.reserve ? undefined : readTargetClaim(step, context);
    reading?.catch(() => undefined);
    let moved = false;
    const volume = await context.change(ref('PersistentVolume', step.volume), async (draft) => {
      const uid = (await reading)?.metadata.uid;
      moved ||= draft.spec.claimRef?.uid !== uid;
      setClaimRef(draft, step, uid);
    });
    if (!volume) throw new Failure(`pv/${step.volume} no longer exists.`);
    const claim = await reading;
    if (!claim) return;
    // A new claim is touched even if the binder was quicker, so that the run writes what the plan lists.
    const isNew = claim.metadata.uid !== step.to.uid && !claim.metadata.annotations?.[TOUCHED];
    if (moved || isNew || claim.status?.phase !== 'Bound') await touchUntilBound(claim, step, context);
  },
});
