import { targetPath } from '../../../kube/objects/autoscalers.ts';
import { kindName } from '../../../kube/objects/kinds.ts';
import type { KubeObject } from '../../../kube/objects/types.ts';
import { isRecord, sameJson, valueAt } from '../../../lib/json.ts';
import { atNewService, mayServeOthers, reaim, successorOf } from './aim.ts';
import { renamedIn, type Workload } from './decisions.ts';
import { applied, nested, pathIn, startsWith } from './operations.ts';
import { deletes, type PatchBody } from './patches.ts';
import type { Replay, Translation } from './replay.ts';
import { isSelected, type Resource, type Selector } from './selectors.ts';
import type { Step } from './trace.ts';

export type PatchStep = Extract<Step, { at: 'patch' }>;

/** A converted patch, with the target that selects the new object. */
export interface Aim extends Translation {
  target: Selector;
  /** The resource that the old patch reached. */
  from: Resource;
}

export interface Retargeting {
  aims: Aim[];
  /** The original patch, if it must stay because it also applies to objects that are not converted. */
  stays?: PatchBody;
  /** The reasons why the patch cannot be converted. */
  obstacles: string[];
}

/** Points an autoscaler, or a patch of one, at the StatefulSet. A kind or name that the patch leaves out stays out. */
export function withScaleTarget<T>(value: T, autoscaler: KubeObject, workload: Workload): T {
  const path = targetPath(autoscaler).map(String);
  const target = valueAt(value, path);
  if (!isRecord(target)) return value;
  const changed = {
    ...target,
    ...(target.kind === 'Deployment' && { kind: 'StatefulSet' }),
    name: renamedIn(target.name, workload),
  };
  return applied(value, path, { op: 'replace', path: '', value: changed }) as T;
}

function forAutoscaler(body: PatchBody, autoscaler: KubeObject, workload: Workload): PatchBody {
  if (!Array.isArray(body)) return withScaleTarget(body, autoscaler, workload);
  return body.map((operation) => {
    const path = pathIn(operation);
    if (!startsWith(path, ['spec'])) return operation;
    const whole = withScaleTarget(nested(path, operation.value), autoscaler, workload);
    return { ...operation, value: valueAt(whole, path) };
  });
}

function forWorkload(hit: Resource, workload: Workload, step: PatchStep, replay: Replay): Retargeting {
  const { entry, body, hits, resources } = step;
  const { decisions } = replay;
  const translation = replay.patchWorkload(hit, workload, body);
  // A target with no kind, such as a label selector, still selects the StatefulSet.
  const stillReaches = entry.target && isSelected(entry.target, successorOf(hit, decisions), 'patch');
  if (stillReaches && !deletes(body)) {
    if (sameJson(translation.body, body)) return { aims: [], stays: body, obstacles: [] };
    if (hits.length > 1) {
      const obstacle = `This patch must change for ${kindName(hit)}, but its target names no kind and also selects other objects.`;
      return { aims: [], obstacles: [obstacle] };
    }
  }
  const target = reaim(entry.target, hit, { hits, resources, decisions, by: 'patch' });
  if (!entry.target && !Array.isArray(translation.body)) {
    const { metadata } = translation.body;
    translation.body = {
      ...translation.body,
      metadata: { ...metadata, name: String(renamedIn(metadata.name, workload)) },
    };
  }
  const aims: Aim[] = [{ ...translation, target, from: hit }];
  if (deletes(body) && workload.service.isNew) {
    const service = atNewService(hit, resources, decisions);
    const removal = {
      $patch: 'delete',
      apiVersion: 'v1',
      kind: 'Service',
      metadata: { name: String(service.name) },
    };
    aims.push({ body: removal, target: service, from: hit });
  }
  const stays = !stillReaches && mayServeOthers(entry.target, entry.layer) ? body : undefined;
  return { aims, stays, obstacles: [] };
}

function forClaim(hit: Resource, adopted: boolean, step: PatchStep, replay: Replay): Retargeting {
  const { entry, body, resources } = step;
  const stays = adopted || mayServeOthers(entry.target, entry.layer) ? body : undefined;
  if (replay.isOrphaned(hit, step)) return { aims: [], stays, obstacles: [] };
  const place = replay.placeOf(hit, step);
  if (!place) {
    const obstacle = `This patch changes ${kindName(hit)} in a kustomization that does not include its Deployment, so there is no template to patch yet.`;
    return { aims: [], obstacles: [obstacle] };
  }
  const selector = entry.target && { ...('version' in entry.target && { version: 'v1' }) };
  const target = reaim(selector, place.workload, {
    hits: [],
    resources,
    decisions: replay.decisions,
    by: 'patch',
  });
  return {
    aims: [{ ...replay.patchTemplate(hit, place.index, body), target, from: hit }],
    stays,
    obstacles: [],
  };
}

/** What one patch has to become for one build. */
export function retargetPatch(step: PatchStep, replay: Replay): Retargeting[] {
  const { claims, autoscalers } = replay.decisions;
  return step.hits.map((hit) => {
    const { object } = hit.origin;
    const workload = replay.workloadOf(hit);
    if (workload) return forWorkload(hit, workload, step, replay);
    const claim = claims.get(object);
    if (claim) return forClaim(hit, claim.adopted, step, replay);
    const scaled = autoscalers.get(object);
    return { aims: [], stays: scaled ? forAutoscaler(step.body, object, scaled) : step.body, obstacles: [] };
  });
}
