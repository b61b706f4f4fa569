import { claimSettled } from '../checks/claims.ts';
import { notFound } from '../checks/existence.ts';
import { checkMove, classExists } from '../checks/move.ts';
import { error, warning } from '../model/findings.ts';
import { sameJson } from '../model/json.ts';
import { spell } from '../model/kinds.ts';
import type { Claim, ClaimTemplate, KubeObject, StatefulSet, Workload } from '../model/objects.ts';
import type { Plan } from '../model/plan.ts';
import { quantity } from '../model/quantity.ts';
import { shell } from '../model/shell.ts';
import { claimsOfTarget, named, volumeOf, type Snapshot } from '../model/snapshot.ts';
import { requestOf } from '../model/volumes.ts';
import { replaceClaimTemplates } from './claim-templates.ts';
import { Draft } from './draft.ts';
import { completeAndSwap, prepareCopies } from './move-steps.ts';
import { relocationOf, type Relocation } from './relocation.ts';
import type { RequestFor } from '../model/request.ts';
import { restartAround, usersOf } from './restart.ts';
import { takeSnapshots } from './snapshots.ts';
import { askSourceToFollow, sourcesBehind } from './source-change.ts';

type Request = RequestFor<'move'>;

function isAsAsked({ spec }: Claim | ClaimTemplate, { className, size, accessMode }: Request): boolean {
  return (
    spec?.storageClassName === className &&
    (size === undefined || quantity(requestOf({ spec })) === quantity(size)) &&
    (accessMode === undefined || sameJson(spec.accessModes, [accessMode]))
  );
}

function templateAsAsked(template: ClaimTemplate, request: Request): ClaimTemplate {
  if (isAsAsked(template, request)) return template;
  const { className, size = requestOf(template), accessMode } = request;
  // What named or selected the old storage would keep a new replica from getting any.
  const spec = {
    accessModes: accessMode ? [accessMode] : template.spec?.accessModes,
    storageClassName: className,
    volumeMode: template.spec?.volumeMode,
    resources: { requests: { storage: size } },
  };
  return { ...template, spec };
}

/** The target, if it is a StatefulSet whose templates must change. */
function outdatedSet(snapshot: Snapshot, request: Request): StatefulSet | undefined {
  const { kind, name } = request.target;
  const statefulSet = kind === 'StatefulSet' ? named(snapshot, kind, name) : undefined;
  const templates = statefulSet?.spec.volumeClaimTemplates ?? [];
  return templates.every((template) => isAsAsked(template, request)) ? undefined : statefulSet;
}

function restart(
  draft: Draft,
  snapshot: Snapshot,
  moves: Relocation[],
  request: Request,
  changed: KubeObject[],
): Workload[] {
  const claims = moves.map(({ claim }) => claim);
  const sets = changed.filter((object): object is StatefulSet => object.kind === 'StatefulSet');
  return restartAround(draft, snapshot, {
    workloads: [...new Set([...usersOf(snapshot, claims), ...sets])],
    claims,
    volumes: moves.map(({ volume }) => volume),
    disks: moves.map(({ disk }) => disk),
    bindings: Object.fromEntries(moves.map(({ claim, newVolume }) => [claim.metadata.name, newVolume])),
    resumeAt: sourcesBehind(snapshot, changed).length > 0 ? 'finish' : 'cleanup',
    sourcePaused: request.sourcePaused,
  });
}

function explainAfterwards(draft: Draft, moves: Relocation[], { target }: Request): void {
  if (moves.some(({ classPolicy }) => classPolicy)) {
    draft.notes.push(
      'The new disk outlives its claim too. To give it the policy of its class:',
      shell`kubectl storage retain --undo ${spell(target)} -n ${draft.namespace}`,
    );
  }
  for (const { claim, newVolume } of moves) {
    const message = `It returns to the data as it was at the move. All that was written since stays behind on pv/${newVolume}.`;
    draft.undoWarnings.push(
      warning('older-data', spell(claim), message, 'To keep the newer data, move it back instead.'),
    );
  }
}

function addSteps(draft: Draft, snapshot: Snapshot, moves: Relocation[], request: Request): void {
  const statefulSet = outdatedSet(snapshot, request);
  const changed = [...moves.map(({ claim }) => claim), ...(statefulSet ? [statefulSet] : [])];
  draft.findings.push(...checkMove(snapshot, moves, request));
  const stopped = restart(draft, snapshot, moves, request, changed);
  prepareCopies(draft, snapshot, moves, stopped);
  takeSnapshots(draft, snapshot, { className: request.snapshot, stage: 'swap', of: moves, claimsGo: true });
  completeAndSwap(draft, snapshot, moves);
  if (statefulSet) {
    const templates = (statefulSet.spec.volumeClaimTemplates ?? []).map((template) =>
      templateAsAsked(template, request),
    );
    replaceClaimTemplates(draft, snapshot, statefulSet, {
      templates,
      stopped: stopped.includes(statefulSet),
    });
  }
  const wanted = [`class ${request.className}`, request.size, request.accessMode].filter(Boolean);
  askSourceToFollow(draft, sourcesBehind(snapshot, changed), {
    change: wanted.join(', '),
    otherwise: 'may fail on a field that cannot change',
  });
  explainAfterwards(draft, moves, request);
}

export function planMove(snapshot: Snapshot, request: Request): Plan {
  const { target, className } = request;
  const draft = new Draft(request, target, snapshot.namespace);
  const title = `Move ${spell(target)} to class ${className}`;
  const missing = notFound(snapshot, target);
  draft.findings.push(...missing, ...classExists(snapshot, request));
  const claims = claimsOfTarget(snapshot, target);
  const pending = claims.filter((claim) => !isAsAsked(claim, request));
  const moves = pending.flatMap((claim, index) => {
    const volume = volumeOf(snapshot, claim);
    if (!volume) draft.findings.push(...claimSettled(snapshot, claim));
    return volume ? relocationOf(snapshot, claim, volume, request, index + 1) : [];
  });
  if (moves.length > 0 || outdatedSet(snapshot, request)) addSteps(draft, snapshot, moves, request);
  else if (claims.length > 0) draft.notes.push(`${spell(target)} is on class ${className} already.`);
  else if (missing.length === 0)
    draft.findings.push(
      error('no-claims', spell(target), 'It mounts no claim, so there is nothing to move.'),
    );
  return draft.build(title);
}
