import { startingSteps, storageOf } from '../../engine/plan/outcome.ts';
import { hasPhases, type Plan, type PublicPlan } from '../../engine/plan/plan.ts';
import { named, usersOf, volumeOf, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName, ref } from '../../kube/objects/kinds.ts';
import { claimTemplatesOf } from '../../kube/objects/statefulsets.ts';
import type { Claim, ClaimTemplate, StatefulSet } from '../../kube/objects/types.ts';
import { classOfClaim, requestOf, isPending } from '../../kube/objects/volumes.ts';
import { isRunning, mountsDisks } from '../../kube/objects/workloads.ts';
import { error, warning, type Finding } from '../../lib/findings.ts';
import { shell } from '../../lib/shell.ts';
import { PlanBuilder } from '../../planning/builder.ts';
import { claimSettled } from '../../planning/checks/claims.ts';
import { notFound } from '../../planning/checks/existence.ts';
import { templateStaysWithOperator } from '../../planning/checks/operators.ts';
import { canSpareReplicas } from '../../planning/checks/spare-replicas.ts';
import { replaceClaimTemplates } from '../../planning/claim-templates.ts';
import { addDowntime, prepareDowntime, type Downtime } from '../../planning/downtime.ts';
import { settleNewPolicies } from '../../planning/new-volume.ts';
import { waitingForNode } from '../../planning/placement/checks.ts';
import { type Moving, isPlaced } from '../../planning/placement/replicas.ts';
import { overviewOf, type Overview } from '../../planning/planner.ts';
import { retireOldVolume } from '../../planning/replace-claim.ts';
import { onlyReplicaOn } from '../../planning/replica-outage.ts';
import { restoresAsClone } from '../../planning/snapshot-method.ts';
import { takeSnapshots } from '../../planning/snapshots.ts';
import { adviseSourceChange, outermostSources } from '../../planning/source-change.ts';
import { isFinalPass } from '../../steps/index.ts';
import { cleanupOfCommand } from '../../storage/cleanup-commands.ts';
import { standingInFor } from '../../storage/manifests/claims.ts';
import { templatesOnlyGrow } from '../../storage/owners/operators.ts';
import { checkMove } from './checks.ts';
import { attributesKept, copyMovesOf } from './claim-move.ts';
import { holdNodes } from './hold-nodes.ts';
import { replacePendingClaims } from './pending-claims.ts';
import { adviseRecopy } from './recopy.ts';
import { targetsOf, type Choices, type MoveRequest } from './request.ts';
import { allReplicasStop, cannotRoll, rollableSet } from './rolling-checks.ts';
import { addRollingSteps, podOfReplica } from './rolling.ts';
import { claimsOfRequest, mustMove, outdatedTemplates, isAsAsked, askedOfTemplates } from './scope.ts';
import { type ClaimMove, isBySnapshot, isByCopy, snapshotMovesOf } from './snapshot-move.ts';
import { prepareSnapshots, notesOnSnapshots } from './snapshot-steps.ts';
import { prepareCopies, swapVolumes, addFinalPass } from './steps.ts';

function templateAsAsked(template: ClaimTemplate, request: MoveRequest): ClaimTemplate {
  const { className = classOfClaim(template), size = requestOf(template), accessMode } = request;
  // Drop `volumeName`, `selector` and the like: they refer to the old storage, so a new replica would get no volume.
  const spec = {
    accessModes: accessMode ? [accessMode] : template.spec?.accessModes,
    storageClassName: className,
    volumeMode: template.spec?.volumeMode,
    ...attributesKept(template, className),
    resources: { requests: { storage: size } },
  };
  return standingInFor(template, { ...template, spec });
}

/** The target, if it is a StatefulSet whose templates must change, and those templates. */
function outdatedSet(
  state: ClusterState,
  moves: ClaimMove[],
  request: MoveRequest,
): { statefulSet?: StatefulSet; templates: ClaimTemplate[] } {
  const { kind, name } = request.target;
  const statefulSet = kind === 'StatefulSet' ? named(state, kind, name) : undefined;
  const templates = statefulSet
    ? outdatedTemplates(
        statefulSet,
        moves.map(({ claim }) => claim),
        askedOfTemplates(statefulSet, request),
      )
    : [];
  return { statefulSet: templates.length > 0 ? statefulSet : undefined, templates };
}

function fieldsAskedFor({ className, size, accessMode }: MoveRequest): string[] {
  const fields = [
    className && `storageClassName: ${className}`,
    size && `storage: ${size}`,
    accessMode && `accessModes: [${accessMode}]`,
  ];
  return fields.flatMap((field) => (field ? `\`${field}\`` : []));
}

/** Such as "class fast in zone b". */
export function destinationOf({ className, size, accessMode, zone, node, fromNode }: Choices): string {
  const storage = className ? `class ${className}` : [size, accessMode].filter(Boolean).join(', ');
  const place = node ? `node ${node}` : zone ? `zone ${zone}` : fromNode && `a node other than ${fromNode}`;
  return [storage, place].filter(Boolean).join(zone ? ' in ' : ' on ');
}

function explainAfterwards(
  builder: PlanBuilder,
  moves: ClaimMove[],
  retained: ClaimMove[],
  request: MoveRequest,
): void {
  const [only, ...others] = moves;
  if (only && !moves.some((move) => isBySnapshot(move) && restoresAsClone(move.volume))) {
    const subject =
      others.length > 0
        ? 'The old volumes are retained. To delete them'
        : `The old volume of ${kindName(only.claim)} is retained. To delete it`;
    const when = request.snapshot === undefined ? '' : ' once you have deleted what --snapshot took';
    builder.notes.push(
      `${subject}${when}, after which no rollback is possible:`,
      cleanupOfCommand(
        builder.namespace,
        moves.map(({ volume }) => volume.metadata.name),
      ),
    );
  }
  if (retained.length > 0) {
    builder.notes.push(
      retained.length > 1
        ? 'The new disks outlive their claims too. To give them the policy of their class:'
        : 'The new disk outlives its claim too. To give it the policy of its class:',
      shell`kubectl storage retain --undo ${targetsOf(request).map(kindName)} -n ${builder.namespace}`,
    );
  }
  for (const { claim, newVolume } of moves) {
    const message = `It returns to the data as it was at the move. All that was written since stays behind on pv/${newVolume}.`;
    builder.undoWarnings.push(
      warning('older-data', kindName(claim), message, 'To keep the newer data, move it back instead.'),
    );
  }
}

function addSwaps(
  builder: PlanBuilder,
  state: ClusterState,
  moves: ClaimMove[],
  request: MoveRequest,
  downtime: Downtime,
): { stopsAll: boolean } {
  const { statefulSet: outdated, templates } = outdatedSet(state, moves, request);
  const templatesOf = (statefulSet: StatefulSet): ClaimTemplate[] =>
    claimTemplatesOf(statefulSet).map((one) =>
      templates.includes(one) ? templateAsAsked(one, askedOfTemplates(statefulSet, request)) : one,
    );
  const stopsPods = downtime.workloads.some(
    (workload) => isRunning(workload) && mountsDisks(workload, downtime.disks),
  );
  const stopping = downtime.workloads.filter((workload) => mountsDisks(workload, downtime.disks));
  const isOneReplica = onlyReplicaOn(state, stopping, downtime.disks) !== undefined;
  const rolling = (request.rolling || isOneReplica) && stopsPods ? rollableSet(state, moves) : undefined;
  const { stopped } = (rolling ? prepareDowntime : addDowntime)(builder, state, {
    ...downtime,
    stopsAllReplicas: true,
  });
  prepareCopies(builder, state, moves.filter(isByCopy), stopped);
  prepareSnapshots(builder, state, moves.filter(isBySnapshot), request);
  holdNodes(builder, state, moves);
  if (rolling) {
    const pods = moves.map(({ replica }) => podOfReplica(replica));
    const otherwise = isOneReplica ? 'Allow one first:' : 'Allow one, or leave out --rolling:';
    builder.findings.push(...canSpareReplicas(state, rolling, pods, otherwise));
    addRollingSteps(builder, state, rolling, moves, templatesOf(rolling));
    return { stopsAll: false };
  }
  builder.findings.push(
    ...(request.rolling && stopsPods
      ? [cannotRoll(request)]
      : allReplicasStop(state, stopped, moves, request)),
  );
  addFinalPass(builder, moves);
  swapVolumes(builder, state, moves);
  if (outdated)
    replaceClaimTemplates(builder, state, outdated, {
      templates: templatesOf(outdated),
      stopped: stopped.includes(outdated),
    });
  return { stopsAll: stopsPods };
}

function addSteps(
  builder: PlanBuilder,
  state: ClusterState,
  moves: ClaimMove[],
  request: MoveRequest,
  pending: Claim[],
): void {
  const { statefulSet } = outdatedSet(state, moves, request);
  const claims = moves.map(({ claim }) => claim);
  const volumes = moves.map(({ volume }) => volume);
  const workloads = [...new Set([...usersOf(state, claims), ...(statefulSet ? [statefulSet] : [])])];
  const fields = fieldsAskedFor(request);
  // A claim's manifest names no zone or node, so a move that changes only those needs no change in the source.
  const keepsFields =
    request.recopy && !statefulSet && [...claims, ...pending].every((claim) => isAsAsked(claim, request));
  const sources =
    fields.length > 0 && !keepsFields
      ? outermostSources(state, [...claims, ...pending, ...(statefulSet ? [statefulSet] : [])])
      : [];
  builder.findings.push(...checkMove(state, moves, request));
  if (request.className ?? request.accessMode)
    builder.findings.push(...workloads.filter(templatesOnlyGrow).map(templateStaysWithOperator));
  const { stopsAll } = addSwaps(builder, state, moves, request, {
    workloads,
    claims,
    volumes,
    leavesVolumes: true,
    mends: waitingForNode(state, workloads, volumes),
    disks: moves.map(({ disk }) => disk),
    bindings: Object.fromEntries(moves.map(({ claim, newVolume }) => [claim.metadata.name, newVolume])),
    resumeAt: sources.length > 0 ? 'finish' : 'cleanup',
    sourcePaused: request.sourcePaused,
  });
  const change = `${fields.join(', ')} for ${statefulSet ? `the claims of ${kindName(statefulSet)}` : [...claims, ...pending].map(kindName).join(', ')}`;
  replacePendingClaims(builder, state, pending, request, stopsAll ? 'swap' : 'cleanup');
  adviseSourceChange(builder, sources, {
    instruction: `set ${change}`,
    change,
    otherwise: 'may fail on a field that cannot change',
  });
  // Nothing writes to an old volume after the swap, so its snapshot is taken last and adds no downtime.
  takeSnapshots(builder, state, {
    className: request.snapshot,
    stage: 'cleanup',
    last: true,
    of: moves.filter(isByCopy),
  });
  builder.notes.push(...notesOnSnapshots(moves.filter(isBySnapshot), request));
  for (const { claim, volume: oldVolume, newVolume } of moves)
    retireOldVolume(builder, { claim, oldVolume }, newVolume);
  explainAfterwards(builder, moves, settleNewPolicies(builder, moves, request), request);
}

function classToKeep(state: ClusterState, claim: Claim, className: string): Finding[] {
  if (className && (named(state, 'StorageClass', className) || state.unreadable.includes('StorageClass')))
    return [];
  const message = className ? `Its class, ${className}, is gone.` : 'It has no storage class.';
  return [error('no-class', kindName(claim), message, 'Pass --class.')];
}

export function planMove(state: ClusterState, request: MoveRequest): Plan {
  const { target } = request;
  const builder = new PlanBuilder(request, target, state.namespace);
  const missing = targetsOf(request).flatMap((one) => notFound(state, one));
  builder.findings.push(
    ...missing,
    ...(request.className ? notFound(state, ref('StorageClass', request.className)) : []),
  );
  const claims = claimsOfRequest(state, request);
  const selected = claims.filter((claim) => mustMove(state, claim, request));
  // A claim with no volume has no place, so a change of place alone leaves it as it is.
  const pending = selected.filter((claim) => isPending(claim) && fieldsAskedFor(request).length > 0);
  const moving = selected
    .filter((claim) => !isPending(claim))
    .flatMap((claim): Moving[] => {
      const [volume, className = classOfClaim(claim) ?? ''] = [volumeOf(state, claim), request.className];
      if (!volume) builder.findings.push(...claimSettled(state, claim));
      else if (!request.className) builder.findings.push(...classToKeep(state, claim, className));
      return volume ? [{ claim, volume, className }] : [];
    });
  const { moves, findings } = (request.method ? snapshotMovesOf : copyMovesOf)(state, moving, request);
  builder.findings.push(...findings);
  if (moves.length + pending.length > 0 || outdatedSet(state, moves, request).statefulSet)
    addSteps(builder, state, moves, request, pending);
  else if (claims.length > 0 && (request.fromClass ?? request.fromNode) !== undefined)
    builder.notes.push(`${kindName(target)} has no claim left to move.`);
  else if (claims.length > 0)
    builder.notes.push(
      `${kindName(target)} ${request.className ? 'is on' : isPlaced(request) ? 'can be mounted from' : 'has'} ${destinationOf(request)} already.`,
      ...adviseRecopy(state, claims, request),
    );
  else if (missing.length === 0)
    builder.findings.push(
      error('no-claims', kindName(target), 'It has no claims, so there is nothing to move.'),
    );
  return builder.build(`Move ${targetsOf(request).map(kindName).join(', ')} to ${destinationOf(request)}`);
}

function methodOf({ steps }: PublicPlan): string {
  const copies = steps.filter((step) => step.action === 'copy');
  if (!steps.some(isFinalPass)) return 'template only';
  const way =
    copies.length === 0 ? ', by snapshot' : copies.some(({ sender }) => sender) ? ', by network' : '';
  if (startingSteps(steps).length === 0) return `no outage${way}`;
  const cold = copies.length === 0 || copies.some(({ pass }) => pass === 'first') ? '' : ', cold';
  return `${hasPhases(steps) ? 'rolling' : 'one outage'}${cold}${way}`;
}

/** Also counts claims that must move but are not in the plan: a refused plan leaves out those it cannot move. */
export function overviewOfMove(state: ClusterState, request: MoveRequest, plan: PublicPlan): Overview {
  const planned = storageOf(plan).claims;
  const claims = claimsOfRequest(state, request).filter(
    (claim) => planned.has(claim.metadata.name) || mustMove(state, claim, request),
  );
  return overviewOf(state, claims, methodOf(plan));
}
