import type { ClaimTemplate, KubeObject } from '../../../kube/objects/types.ts';
import { listAt, valueAt } from '../../../lib/json.ts';
import { convertClaimPatch, templateOf, TEMPLATES } from './claim-patch.ts';
import type { Decisions, Workload } from './decisions.ts';
import { applied, pointer, type Operation } from './operations.ts';
import { deletes, type PatchBody } from './patches.ts';
import type { Origin, Resource } from './selectors.ts';
import type { Step } from './trace.ts';
import type { Layer } from './tree.ts';
import { convertMergePatch, convertOperation, VOLUMES } from './workload-patch.ts';

/** A claim's template. `layer` is the first layer that has both the claim and its Deployment. */
interface Template {
  name: string;
  value: unknown;
  workload: Origin;
  layer: Layer;
}

/** A patch, converted for one of the resources that it reaches. */
export interface Translation {
  body: PatchBody;
  /** For a JSON patch, the operations that replace each of the original ones. */
  lineage?: Operation[][];
  /** A form that depends less on the patches before it, for overlays that share the patch and differ in those. */
  portable?: Translation;
}

/** The templates that a StatefulSet gains at one step, in its file or by a patch of the step's layer. */
export interface Gain {
  workload: Resource;
  templates: ClaimTemplate[];
  inFile: boolean;
}

/**
 * Walks through the steps of one build, and tracks each Deployment's volumes and claim templates as patches change
 * them.
 */
export class Replay {
  private readonly volumes = new Map<Origin, unknown[]>();
  private readonly met = new Map<Origin, Template>();
  /** Each StatefulSet's templates, in the order of its volumeClaimTemplates. */
  private readonly templates = new Map<Origin, Template[]>();

  constructor(readonly decisions: Decisions) {}

  workloadOf({ origin }: Resource): Workload | undefined {
    return this.decisions.workloads.get(origin.object);
  }

  volumesOf({ origin }: Resource): unknown[] {
    return this.volumes.get(origin) ?? listAt(origin.object, VOLUMES);
  }

  /**
   * The StatefulSet and index of a claim's template at this step. Undefined if the template has not been added yet, or
   * has been deleted.
   */
  placeOf(
    claim: Resource,
    { resources }: Step,
  ): { workload: Resource; index: number; name: string } | undefined {
    const template = this.met.get(claim.origin);
    const workload = resources.find(({ origin }) => origin === template?.workload);
    const index = template ? (this.templates.get(template.workload) ?? []).indexOf(template) : -1;
    return workload && template && index >= 0 ? { workload, index, name: template.name } : undefined;
  }

  /** Whether a patch has deleted the StatefulSet that held the claim's template. */
  isOrphaned(claim: Resource, { resources }: Step): boolean {
    const template = this.met.get(claim.origin);
    return template !== undefined && !resources.some(({ origin }) => origin === template.workload);
  }

  /**
   * The templates that are added at this step. One that is written in the StatefulSet's file exists before the layer's
   * components run. One that a patch adds exists only after them.
   */
  gainsAt(step: Step): Gain[] {
    if (step.at === 'components') this.meet(step);
    else if (step.at !== 'patches') return [];
    const inFile = step.at === 'components';
    return step.resources.flatMap((workload) => {
      const due = [...this.met.values()].filter(
        (template) =>
          template.workload === workload.origin &&
          template.layer === step.layer &&
          inFile === (step.layer === workload.origin.layer),
      );
      const present = this.templates.get(workload.origin) ?? [];
      const fresh = due.filter((template) => !present.includes(template));
      if (fresh.length === 0) return [];
      this.templates.set(workload.origin, [...present, ...fresh]);
      return { workload, templates: fresh.map(({ value }) => value as ClaimTemplate), inFile };
    });
  }

  addLabels({ resources }: Step, labels: Record<string, string>): void {
    if (Object.keys(labels).length === 0) return;
    const path = ['metadata', 'labels'];
    for (const template of resources.flatMap(({ origin }) => this.templates.get(origin) ?? [])) {
      const value: unknown = Object.assign({}, valueAt(template.value, path), labels);
      template.value = applied(template.value, path, { op: 'add', path: '', value });
    }
  }

  patchWorkload(resource: Resource, { volumes: replaced }: Workload, body: PatchBody): Translation {
    if (!Array.isArray(body)) {
      const { patch, volumes } = convertMergePatch(body, this.volumesOf(resource), replaced);
      this.volumes.set(resource.origin, volumes);
      return { body: patch };
    }
    const lineage = body.map((operation) => {
      const { operations, volumes } = convertOperation(operation, this.volumesOf(resource), replaced);
      this.volumes.set(resource.origin, volumes);
      return operations;
    });
    return { body: lineage.flat(), lineage };
  }

  patchTemplate({ origin }: Resource, index: number, body: PatchBody): Translation {
    const template = this.met.get(origin)!;
    if (deletes(body)) {
      this.templates.get(template.workload)?.splice(index, 1);
      return { body: [{ op: 'remove', path: pointer([...TEMPLATES, index]) }] };
    }
    const translation = ({ operations }: { operations: Operation[][] }): Translation => ({
      body: operations.flat(),
      lineage: Array.isArray(body) ? operations : undefined,
    });
    const closest = convertClaimPatch(body, { ...template, index });
    const portable = convertClaimPatch(body, { ...template, index }, { portable: true });
    template.value = closest.value;
    return { ...translation(closest), portable: translation(portable) };
  }

  private meet({ layer, resources }: Step): void {
    const isFrom = (source: KubeObject) => (resource: Resource) => resource.origin.object === source;
    for (const { origin } of resources) {
      const decision = this.decisions.claims.get(origin.object);
      const workload = decision && resources.find(isFrom(decision.workload.source));
      if (!workload || this.met.has(origin)) continue;
      const value = templateOf(origin.object, decision.template);
      this.met.set(origin, { name: decision.template, value, workload: workload.origin, layer });
    }
  }
}
