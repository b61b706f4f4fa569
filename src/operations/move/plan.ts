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
import { requestOf } from '../../kube/objects/volumes.ts';
import { error, warning } from '../../messages/findings.ts';
import { shell } from '../../messages/shell.ts';
import type { Plan } from '../../plan/plan.ts';
import { PlanBuilder } from '../../planning/builder.ts';
import { replaceClaimTemplates } from '../../planning/claim-templates.ts';
import { addDowntime } from '../../planning/downtime.ts';
import type { Planner } from '../../planning/planner.ts';
import { kindsToRead } from '../../planning/snapshots.ts';
import { adviseSourceChange, outermostSources } from '../../planning/source-change.ts';
import { sameJson } from '../../plumbing/json.ts';
import { checkMove } from './checks.ts';
import { claimMoveOf, type ClaimMove } from './claim-move.ts';
import { moveRequest, type MoveRequest } from './request.ts';
import { completeAndSwap, prepareCopies } from './steps.ts';

function isAsAsked({ spec }: Claim | ClaimTemplate, { className, size, accessMode }: MoveRequest): boolean {
  return (
    spec?.storageClassName === className &&
    (size === undefined || quantity(requestOf({ spec })) === quantity(size)) &&
    (accessMode === undefined || sameJson(spec.accessModes, [accessMode]))
  );
}

function templateAsAsked(template: ClaimTemplate, request: MoveRequest): ClaimTemplate {
  if (isAsAsked(template, request)) return template;
  const { className, size = requestOf(template), accessMode } = request;
  // Drop `volumeName`, `selector` and the like: they refer to the old storage, so a new replica would get no volume.
  const spec = {
    accessModes: accessMode ? [accessMode] : template.spec?.accessModes,
    storageClassName: className,
    volumeMode: template.spec?.volumeMode,
    resources: { requests: { storage: size } },
  };
  return { ...template, spec };
}

/** The target, if it is a StatefulSet whose templates must change. */
function outdatedSet(state: ClusterState, request: MoveRequest): StatefulSet | undefined {
  const { kind, name } = request.target;
  const statefulSet = kind === 'StatefulSet' ? named(state, kind, name) : undefined;
  const templates = statefulSet?.spec.volumeClaimTemplates ?? [];
  return templates.every((template) => isAsAsked(template, request)) ? undefined : statefulSet;
}

function fieldsAskedFor({ className, size, accessMode }: MoveRequest): string {
  const fields = [
    `storageClassName: ${className}`,
    size && `storage: ${size}`,
    accessMode && `accessModes: [${accessMode}]`,
  ];
  return fields.flatMap((field) => (field ? `\`${field}\`` : [])).join(', ');
}

function explainAfterwards(builder: PlanBuilder, moves: ClaimMove[], { target }: MoveRequest): void {
  if (moves.some(({ classPolicy }) => classPolicy)) {
    builder.notes.push(
      'The new disk outlives its claim too. To give it the policy of its class:',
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

function addSteps(builder: PlanBuilder, state: ClusterState, moves: ClaimMove[], request: MoveRequest): void {
  const statefulSet = outdatedSet(state, request);
  const claims = moves.map(({ claim }) => claim);
  const changed = [...claims, ...(statefulSet ? [statefulSet] : [])];
  builder.findings.push(...checkMove(state, moves, request));
  const sources = outermostSources(state, changed);
  const { stopped } = addDowntime(builder, state, {
    workloads: [...new Set([...usersOf(state, claims), ...(statefulSet ? [statefulSet] : [])])],
    claims,
    volumes: moves.map(({ volume }) => volume),
    disks: moves.map(({ disk }) => disk),
    bindings: Object.fromEntries(moves.map(({ claim, newVolume }) => [claim.metadata.name, newVolume])),
    resumeAt: sources.length > 0 ? 'finish' : 'cleanup',
    sourcePaused: request.sourcePaused,
    snapshots: { className: request.snapshot, stage: 'swap', of: moves, deletesClaims: true },
  });
  prepareCopies(builder, state, moves, stopped);
  completeAndSwap(builder, state, moves);
  if (statefulSet) {
    const templates = (statefulSet.spec.volumeClaimTemplates ?? []).map((one) =>
      templateAsAsked(one, request),
    );
    replaceClaimTemplates(builder, state, statefulSet, { templates, stopped: stopped.includes(statefulSet) });
  }
  const change = `${fieldsAskedFor(request)} for ${statefulSet ? `the claims of ${kindName(statefulSet)}` : claims.map(kindName).join(', ')}`;
  adviseSourceChange(builder, sources, {
    instruction: `set ${change}`,
    change,
    otherwise: 'may fail on a field that cannot change',
  });
  explainAfterwards(builder, moves, request);
}

export function planMove(state: ClusterState, request: MoveRequest): Plan {
  const { target, className } = request;
  const builder = new PlanBuilder(request, target, state.namespace);
  const title = `Move ${kindName(target)} to class ${className}`;
  const missing = notFound(state, target);
  builder.findings.push(...missing, ...notFound(state, ref('StorageClass', className)));
  const claims = claimsOfTarget(state, target);
  const pending = claims.filter((claim) => !isAsAsked(claim, request));
  const moves = pending.flatMap((claim, index) => {
    const volume = volumeOf(state, claim);
    if (!volume) builder.findings.push(...claimSettled(state, claim));
    return volume ? claimMoveOf(state, claim, volume, request, index + 1) : [];
  });
  if (moves.length > 0 || outdatedSet(state, request)) addSteps(builder, state, moves, request);
  else if (claims.length > 0) builder.notes.push(`${kindName(target)} is on class ${className} already.`);
  else if (missing.length === 0)
    builder.findings.push(
      error('no-claims', kindName(target), 'It mounts no claim, so there is nothing to move.'),
    );
  return builder.build(title);
}

export const movePlanner: Planner<MoveRequest> = {
  request: moveRequest,
  kinds: kindsToRead,
  subject: ({ target }) => target,
  targets: ({ target }) => [target],
  plan: planMove,
};
