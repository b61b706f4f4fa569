// The steps that create claims and their volumes again, for the same disks.
import type { ClusterState } from '../../kube/objects/cluster-state.ts';
import { refOf, kindName, targetOf } from '../../kube/objects/kinds.ts';
import { filterMarks, OUR_PREFIX } from '../../kube/objects/metadata.ts';
import type { Claim, Volume } from '../../kube/objects/types.ts';
import { policyOf } from '../../kube/objects/volumes.ts';
import { type Finding, error } from '../../lib/findings.ts';
import { textAt } from '../../lib/json.ts';
import { shell, type Advice } from '../../lib/shell.ts';
import { PlanBuilder } from '../../planning/builder.ts';
import { quotaShortfall } from '../../planning/checks/quota.ts';
import { passOwnersOn } from '../../planning/new-volume.ts';
import { changePolicy, keepFromOwners } from '../../planning/protect.ts';
import { withManagersOf } from '../../planning/transfer.ts';
import type { Step } from '../../steps/index.ts';
import { describedAs, descriptionOf } from '../../storage/description.ts';
import { claimToRecreate, standingInFor } from '../../storage/manifests/claims.ts';
import { originalPolicy } from '../../storage/protection.ts';
import { type PlannedTwin, type PlannedProof, planTwin, planProof } from './proof.ts';
import { takesMark, nodeOfFolder } from './provable.ts';
import { type ModifyRequest, givesAddress, modifyCommand } from './request.ts';
import { type Redescription, describeChanges, pathOfField } from './scope.ts';

/** The first step of every claim, then the second, and so on. Adjacent steps of one action run together. */
function inRounds(each: Step[][]): Step[] {
  return (each[0] ?? []).flatMap((_, round) => each.flatMap((steps) => steps[round] ?? []));
}

function claimAsAsked({ claim, volume }: Redescription, { className }: ModifyRequest): Claim {
  const same = claimToRecreate(claim, volume);
  return className
    ? standingInFor(claim, { ...same, spec: { ...same.spec, storageClassName: className } })
    : same;
}

function swapOf(
  builder: PlanBuilder,
  one: Redescription,
  twin: PlannedTwin,
  twinBack: PlannedTwin,
  request: ModifyRequest,
): Record<'forth' | 'back', Step[]> {
  const { claim, volume, described } = one;
  const options = { ...withManagersOf(claim), replaces: true, remark: 'again' };
  const fresh = builder.manifest(claimAsAsked(one, request), options);
  const old = builder.manifest(claimToRecreate(claim, volume), { ...options, original: claim });
  const stored = (like: Volume, variant?: string): string => {
    const manifest = describedAs(volume, descriptionOf(like));
    const marks = filterMarks(manifest.metadata, (key) => !key.startsWith(OUR_PREFIX));
    return builder.manifest({ ...manifest, metadata: { name: volume.metadata.name, ...marks } }, { variant })
      .key;
  };
  const to = refOf<'PersistentVolumeClaim'>(claim);
  const replace = {
    action: 'replace-volume',
    volume: volume.metadata.name,
    isVouched: request.expectFile && true,
  } as const;
  const bind = { action: 'rebind', volume: volume.metadata.name, from: to, to } as const;
  const remark = `but not ${kindName(volume)}`;
  return {
    forth: [
      { action: 'delete', object: targetOf(claim), remark, carriesEdits: { own: old.key, next: fresh.key } },
      {
        ...replace,
        twins: [twin.refs.twin],
        planned: stored(described),
        remark: `with ${whatIsDescribed(request)}`,
      },
      fresh.create,
      bind,
    ],
    back: [
      { ...fresh.remove, remark, carriesEdits: { own: fresh.key, next: old.key } },
      {
        ...replace,
        twins: [twinBack.refs.twin, twin.refs.twin],
        planned: stored(volume, 'original'),
        remark: 'as it was',
        back: true,
      },
      old.create,
      bind,
    ],
  };
}

function whatIsDescribed(request: ModifyRequest): string {
  return describeChanges({ ...request, attributesClass: undefined });
}

function protect(builder: PlanBuilder, state: ClusterState, { claim, volume }: Redescription): void {
  const original = policyOf(volume) === 'Retain' ? originalPolicy(volume) : policyOf(volume);
  const retain = { policy: 'Retain', original } as const;
  changePolicy(builder, volume, { ...retain, boundTo: claim.metadata.uid });
  builder.addRollback(
    'prepare',
    { action: 'set-policy', volume: volume.metadata.name, ...retain },
    { since: 'stop' },
  );
  keepFromOwners(builder, state, claim);
}

function addProofs(builder: PlanBuilder, forth: PlannedProof[], back: PlannedProof[]): void {
  for (const { trial, prove, clear } of forth) {
    builder.add('prepare', trial);
    builder.add('stop', prove);
    builder.addRollback('prepare', clear);
  }
  // Once the application has run on a new address, the old one may have lost the disk, or have only a stale copy.
  for (const { trial, prove, clear } of back) {
    for (const step of [clear, trial]) builder.addRollback('prepare', step, { since: 'swap' });
    builder.addRollback('stop', prove, { since: 'swap' });
  }
}

/** A rollback is refused after --expect-file. This command has none, so an older copy at the old address fails it. */
function wayBack(state: ClusterState, { claim, volume }: Redescription, request: ModifyRequest): Advice[] {
  const { set, node, image, asOwner, sourcePaused } = request;
  const oldNode = node && nodeOfFolder(state, claim, volume);
  if (!request.expectFile || !takesMark(volume) || (node && !oldNode)) return [];
  const oldValue = (field: string): string => textAt(volume.spec, pathOfField(volume, field) ?? []) ?? '';
  const address = {
    set: set && Object.fromEntries(Object.keys(set).map((field) => [field, oldValue(field)])),
    node: oldNode,
  };
  return [
    'To go back, once the old address has this same disk again:',
    modifyCommand({ command: 'modify', target: refOf(claim), ...address, image, asOwner, sourcePaused }),
  ];
}

/** Call this after `addDowntime`. It leaves each volume Retain. */
export function addRedescriptions(
  builder: PlanBuilder,
  state: ClusterState,
  all: Redescription[],
  request: ModifyRequest,
): void {
  const planned = all.map((one) => {
    const twin = planTwin(builder, one, whatIsDescribed(request));
    const twinBack = planTwin(builder, one, 'the old description', true);
    return { one, twin, twinBack, ...swapOf(builder, one, twin, twinBack, request) };
  });
  for (const one of all) protect(builder, state, one);
  for (const { twin, twinBack } of planned) {
    builder.add('prepare', twin.create);
    builder.add('cleanup', twin.remove);
    builder.addRollback('prepare', twinBack.create, { since: 'swap' });
    builder.addRollback('cleanup', twin.remove);
    builder.addRollback('cleanup', twinBack.remove, { since: 'swap' });
  }
  const proved = planned.filter(({ one }) => request.expectFile ?? takesMark(one.volume));
  const provedBack = givesAddress(request) ? proved : [];
  addProofs(
    builder,
    proved.map(({ one, twin }) => planProof(builder, state, one, twin, { request })),
    provedBack.map(({ one, twinBack }) => planProof(builder, state, one, twinBack, { request, back: true })),
  );
  for (const step of inRounds(planned.map(({ forth }) => forth))) builder.add('swap', step);
  for (const step of inRounds(planned.map(({ back }) => back)))
    builder.addRollback('swap', step, { since: 'swap' });
  for (const { claim } of all) passOwnersOn(builder, state, claim);
  builder.notes.push(...all.flatMap((one) => wayBack(state, one, request)));
  const temporary = planned.map(({ twin }) => twin.claim);
  builder.findings.push(...roomForTwins(state, temporary, all, request));
}

/** The twins' claims exist beside the old claims at first, and beside the new ones in the end. */
function roomForTwins(
  state: ClusterState,
  temporary: Claim[],
  all: Redescription[],
  request: ModifyRequest,
): Finding[] {
  const atEnd = [...temporary, ...all.map((one) => claimAsAsked(one, request))];
  const replaced = all.map(({ claim }) => claim);
  const shortfall = quotaShortfall(state, temporary) ?? quotaShortfall(state, atEnd, replaced);
  const fix = ['Raise it for the length of the operation:', shell`kubectl edit quota -n ${state.namespace}`];
  return shortfall
    ? [error('quota', '', `There is no room for the temporary claim of the proof: ${shortfall}.`, fix)]
    : [];
}
