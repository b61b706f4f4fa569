import { claimSettled } from '../../checks/claims.ts';
import { notFound } from '../../checks/existence.ts';
import {
  claimsOfTarget,
  named,
  usersOf,
  volumeOf,
  type ClusterState,
} from '../../kube/objects/cluster-state.ts';
import { kindName, ref } from '../../kube/objects/kinds.ts';
import { quantity } from '../../kube/objects/quantity.ts';
import type { Claim, ClaimTemplate, StatefulSet } from '../../kube/objects/types.ts';
import { capacityOf, classOfClaim, deletionCommand, requestOf } from '../../kube/objects/volumes.ts';
import { isRunning, mountsDisks } from '../../kube/objects/workloads.ts';
import { standingInFor } from '../../manifests/claims.ts';
import { error, warning, type Finding } from '../../messages/findings.ts';
import { shell } from '../../messages/shell.ts';
import type { Plan } from '../../plan/plan.ts';
import { PlanBuilder } from '../../planning/builder.ts';
import { replaceClaimTemplates } from '../../planning/claim-templates.ts';
import { addDowntime, prepareDowntime, type Downtime } from '../../planning/downtime.ts';
import type { Planner } from '../../planning/planner.ts';
import { kindsToRead, takeSnapshots } from '../../planning/snapshots.ts';
import { adviseSourceChange, outermostSources } from '../../planning/source-change.ts';
import { sameJson } from '../../plumbing/json.ts';
import { checkMove } from './checks.ts';
import { attributesKept, movesOf, type ClaimMove } from './claim-move.ts';
import { waitingForNode } from './placement-checks.ts';
import { recoverMove } from './recovery.ts';
import { isAskedFor, nodesWithData, type Moving } from './replicas.ts';
import { moveRequest, type MoveRequest } from './request.ts';
import { allReplicasStop, cannotRoll, checkRolling, rollableSet } from './rolling-checks.ts';
import { addRollingSteps } from './rolling.ts';
import { addPass, prepareCopies, swapVolumes } from './steps.ts';

function isAsAsked(claim: Claim | ClaimTemplate, { className, size, accessMode }: MoveRequest): boolean {
  return (
    (className === undefined || classOfClaim(claim) === className) &&
    (size === undefined || quantity(requestOf(claim)) === quantity(size)) &&
    (accessMode === undefined || sameJson(claim.spec?.accessModes, [accessMode]))
  );
}

/** A claim may ask for a size that its driver has never given it. */
function hasArrived(state: ClusterState, claim: Claim, request: MoveRequest): boolean {
  const volume = volumeOf(state, claim);
  const isPlaced = (request.zone ?? request.node) !== undefined;
  if (!isAsAsked(claim, request)) return false;
  if (!volume) return !isPlaced;
  return (
    quantity(capacityOf(volume)) >= quantity(request.size) &&
    (!isPlaced || nodesWithData(state, claim, volume).some((node) => isAskedFor(node, request)))
  );
}

function templateAsAsked(template: ClaimTemplate, request: MoveRequest): ClaimTemplate {
  if (isAsAsked(template, request)) return template;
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

/** The target, if it is a StatefulSet whose templates must change. */
function outdatedSet(state: ClusterState, request: MoveRequest): StatefulSet | undefined {
  const { kind, name } = request.target;
  const statefulSet = kind === 'StatefulSet' ? named(state, kind, name) : undefined;
  const templates = statefulSet?.spec.volumeClaimTemplates ?? [];
  return templates.every((template) => isAsAsked(template, request)) ? undefined : statefulSet;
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
function destinationOf({ className, size, accessMode, zone, node }: MoveRequest): string {
  const storage = className ? `class ${className}` : [size, accessMode].filter(Boolean).join(', ');
  const place = node ? `node ${node}` : zone && `zone ${zone}`;
  return [storage, place].filter(Boolean).join(node ? ' on ' : ' in ');
}

function explainAfterwards(builder: PlanBuilder, moves: ClaimMove[], { target }: MoveRequest): void {
  const [only, ...others] = moves;
  if (only) {
    const subject =
      others.length > 0
        ? 'The old volumes are retained. To delete them'
        : `The old volume of ${kindName(only.claim)} is retained. To delete it`;
    builder.notes.push(
      `${subject}, after which no rollback is possible:`,
      ...moves.map(({ volume }) => deletionCommand(volume)),
    );
  }
  if (moves.some(({ classPolicy }) => classPolicy)) {
    builder.notes.push(
      others.length > 0
        ? 'The new disks outlive their claims too. To give them the policy of their class:'
        : 'The new disk outlives its claim too. To give it the policy of its class:',
      shell`kubectl storage retain --undo ${kindName(target)} -n ${builder.namespace}`,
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
): void {
  const outdated = outdatedSet(state, request);
  const templatesOf = ({ spec }: StatefulSet): ClaimTemplate[] =>
    (spec.volumeClaimTemplates ?? []).map((one) => (outdated ? templateAsAsked(one, request) : one));
  const stopsPods = downtime.workloads.some(
    (workload) => isRunning(workload) && mountsDisks(workload, downtime.disks),
  );
  const rolling = request.rolling && stopsPods ? rollableSet(state, moves) : undefined;
  const { stopped } = (rolling ? prepareDowntime : addDowntime)(builder, state, downtime);
  prepareCopies(builder, state, moves, stopped);
  if (rolling) {
    builder.findings.push(...checkRolling(state, rolling, moves));
    return addRollingSteps(builder, state, rolling, moves, templatesOf(rolling));
  }
  builder.findings.push(
    ...(request.rolling && stopsPods
      ? [cannotRoll(request)]
      : allReplicasStop(state, stopped, moves, request)),
  );
  addPass(builder, moves, 'final');
  swapVolumes(builder, state, moves);
  if (outdated)
    replaceClaimTemplates(builder, state, outdated, {
      templates: templatesOf(outdated),
      stopped: stopped.includes(outdated),
    });
}

function addSteps(builder: PlanBuilder, state: ClusterState, moves: ClaimMove[], request: MoveRequest): void {
  const statefulSet = outdatedSet(state, request);
  const [claims, volumes] = [moves.map(({ claim }) => claim), moves.map(({ volume }) => volume)];
  const workloads = [...new Set([...usersOf(state, claims), ...(statefulSet ? [statefulSet] : [])])];
  const fields = fieldsAskedFor(request);
  // No manifest of a claim says where its volume is.
  const sources =
    fields.length > 0 ? outermostSources(state, [...claims, ...(statefulSet ? [statefulSet] : [])]) : [];
  builder.findings.push(...checkMove(state, moves, request));
  addSwaps(builder, state, moves, request, {
    workloads,
    claims,
    volumes,
    leavesVolumes: true,
    frees: waitingForNode(state, workloads, volumes),
    disks: moves.map(({ disk }) => disk),
    bindings: Object.fromEntries(moves.map(({ claim, newVolume }) => [claim.metadata.name, newVolume])),
    resumeAt: sources.length > 0 ? 'finish' : 'cleanup',
    sourcePaused: request.sourcePaused,
  });
  const change = `${fields.join(', ')} for ${statefulSet ? `the claims of ${kindName(statefulSet)}` : claims.map(kindName).join(', ')}`;
  adviseSourceChange(builder, sources, {
    instruction: `set ${change}`,
    change,
    otherwise: 'may fail on a field that cannot change',
  });
  explainAfterwards(builder, moves, request);
  // Nothing writes to an old volume again, so its snapshot need not cost any downtime.
  takeSnapshots(builder, state, { className: request.snapshot, stage: 'cleanup', last: true, of: moves });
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
  const missing = notFound(state, target);
  builder.findings.push(
    ...missing,
    ...(request.className ? notFound(state, ref('StorageClass', request.className)) : []),
  );
  const claims = claimsOfTarget(state, target);
  const moving = claims
    .filter((claim) => !hasArrived(state, claim, request))
    .flatMap((claim): Moving[] => {
      const [volume, className = classOfClaim(claim) ?? ''] = [volumeOf(state, claim), request.className];
      if (!volume) builder.findings.push(...claimSettled(state, claim));
      else if (!request.className) builder.findings.push(...classToKeep(state, claim, className));
      return volume ? [{ claim, volume, className }] : [];
    });
  const { moves, findings } = movesOf(state, moving, request);
  builder.findings.push(...findings);
  if (moves.length > 0 || outdatedSet(state, request)) addSteps(builder, state, moves, request);
  else if (claims.length > 0)
    builder.notes.push(
      `${kindName(target)} ${request.className ? 'is on' : (request.zone ?? request.node) ? 'can be mounted from' : 'has'} ${destinationOf(request)} already.`,
    );
  else if (missing.length === 0)
    builder.findings.push(
      error('no-claims', kindName(target), 'It mounts no claim, so there is nothing to move.'),
    );
  return builder.build(`Move ${kindName(target)} to ${destinationOf(request)}`);
}

export const movePlanner: Planner<MoveRequest> = {
  request: moveRequest,
  kinds: (request) => [...kindsToRead(request), 'CSINode'],
  readsWhole: (_, namespace) => [ref('Namespace', namespace)],
  placesPods: true,
  recoverWorkloads: recoverMove,
  subject: ({ target }) => target,
  targets: ({ target }) => [target],
  plan: planMove,
};
