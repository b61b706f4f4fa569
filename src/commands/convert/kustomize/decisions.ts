import { renamedClaims } from '../../../planning/conversion/types.ts';
import { kindName } from '../../../kube/objects/kinds.ts';
import type { KubeObject } from '../../../kube/objects/types.ts';
import { replacedVolumes, type ReplacedVolumes } from '../../../storage/manifests/statefulsets.ts';
import { error, type Finding } from '../../../lib/findings.ts';
import type { Converted } from '../plan.ts';
import { patchesOn, sourceOf } from './builds.ts';
import type { Goal, Goals, ServiceChoice } from './goals.ts';

/** A Deployment of the files that becomes a StatefulSet. */
export interface Workload {
  source: KubeObject;
  /** The StatefulSet's name in the files. */
  name: string;
  service: ServiceChoice;
  /** The volumes that templates replace, collected from all builds, because overlays may mount different claims. */
  volumes: ReplacedVolumes;
}

export interface TemplatedClaim {
  workload: Workload;
  template: string;
  /** True if the claim already has the name that the StatefulSet will look for. Such a claim stays in its file. */
  adopted: boolean;
}

/** What happens to each object in the source files. The keys are those objects, not the built ones. */
export interface Decisions {
  workloads: Map<KubeObject, Workload>;
  claims: Map<KubeObject, TemplatedClaim>;
  autoscalers: Map<KubeObject, Workload>;
}

function record(decisions: Decisions, goal: Goal, converted: Converted, workload: Workload): void {
  const templates = renamedClaims(converted.claims);
  decisions.workloads.set(workload.source, workload);
  for (const [volume, use] of replacedVolumes(converted.deployment.spec.template.spec, templates)) {
    workload.volumes.set(volume, use);
  }
  for (const { claim, template, newName } of templates) {
    const source = sourceOf(goal, claim);
    if (source)
      decisions.claims.set(source, { workload, template, adopted: newName === claim.metadata.name });
  }
  for (const source of converted.autoscalers.flatMap((autoscaler) => sourceOf(goal, autoscaler) ?? [])) {
    decisions.autoscalers.set(source, workload);
  }
}

export function decide({ goals, services }: Goals, name: string | undefined): Decisions {
  const decisions: Decisions = { workloads: new Map(), claims: new Map(), autoscalers: new Map() };
  for (const goal of goals) {
    for (const converted of goal.converted) {
      const source = sourceOf(goal, converted.deployment)!;
      const fresh = {
        source,
        name: name ?? source.metadata.name,
        service: services.get(source)!,
        volumes: new Map(),
      };
      record(decisions, goal, converted, decisions.workloads.get(source) ?? fresh);
    }
  }
  return decisions;
}

/** Overlays share the file of a claim, so one of them cannot remove the claim while another keeps it. */
export function checkAgreement(goals: Goal[], { claims }: Decisions): Finding[] {
  return [...claims.keys()].flatMap((source) => {
    const copiesIn = (goal: Goal): KubeObject[] =>
      goal.objects.filter((built) => sourceOf(goal, built) === source);
    const losing = goals.find((goal) => copiesIn(goal).some((built) => goal.successors.has(built)));
    const keeping = goals.find((goal) => copiesIn(goal).some((built) => !goal.successors.has(built)));
    if (!losing || !keeping) return [];
    const patches = patchesOn([losing, keeping], [source]);
    const message = `It becomes a claim template in ${losing.folder}, but has to stay a claim in ${keeping.folder}.`;
    return error('overlays-disagree', kindName(source), message, [
      ...(patches.length > 0 ? [`It is patched by ${patches.join('; ')}.`] : []),
      'Pass --claims keep or --claims rename, so that all overlays treat the claim the same way.',
    ]);
  });
}

/** Puts the StatefulSet's name in place of the Deployment's in a reference, and keeps any prefix or suffix. */
export function renamedIn(reference: unknown, { source, name }: Workload): unknown {
  return typeof reference === 'string' ? reference.replace(source.metadata.name, () => name) : reference;
}
