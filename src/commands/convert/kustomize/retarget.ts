import type { ClaimTemplate, KubeObject } from '../../../kube/objects/types.ts';
import { error, type Finding } from '../../../lib/findings.ts';
import { canonical, isRecord, listAt, sameJson } from '../../../lib/json.ts';
import { distinctBy } from '../../../lib/lists.ts';
import { atStatefulSet } from './aim.ts';
import type { Build } from './builds.ts';
import { TEMPLATES } from './claim-patch.ts';
import type { Decisions } from './decisions.ts';
import { pathIn, pointer, startsWith, type Operation } from './operations.ts';
import { nameEntry, type PatchBody } from './patches.ts';
import { Replay, type Gain } from './replay.ts';
import { retargetPatch, type Aim, type PatchStep } from './retarget-patch.ts';
import { Obstacle, retargetReplacement, retargetReplicas, retargetVar } from './retarget-replacement.ts';
import type { Selector } from './selectors.ts';
import type { Step } from './trace.ts';
import { pathOf, type Layer } from './tree.ts';
import { VOLUMES } from './workload-patch.ts';

/** A JSON patch that the conversion adds. It replaces none of the user's patches. */
export interface NewPatch {
  layer: Layer;
  target: Selector;
  operations: Operation[];
}

export interface PatchChange {
  aims: Aim[];
  stays?: PatchBody;
}

/**
 * Builds that need the same patch share one copy. A claim's name is part of the key, because patches of two claims can
 * look the same and both be needed: removing template 0 twice removes two templates.
 */
function keyOf({ target, body, from }: Aim): string {
  return canonical([target, body, from.kind === 'PersistentVolumeClaim' && from.origin.object.metadata.name]);
}

/** Where builds need different versions of a patch and one portable form suits them all, that form replaces them. */
function reconciled(aims: Aim[]): Aim[] {
  const portableKey = (aim: Aim): string => keyOf({ ...aim, ...aim.portable });
  const suited = aims.map((aim) =>
    aims.some((other) => portableKey(other) === portableKey(aim) && keyOf(other) !== keyOf(aim))
      ? { ...aim, ...aim.portable }
      : aim,
  );
  return distinctBy(suited, keyOf);
}

/** The changes to patches, replacements, vars and replicas that the conversion needs, for all builds together. */
export class Retargeted {
  readonly findings: Finding[] = [];
  /** By entry, and then by body, since two entries may name one file. */
  readonly patches = new Map<PatchStep['entry'], Map<PatchBody, PatchChange>>();
  /** What takes the place of a replacement or a var. */
  readonly items = new Map<unknown, unknown[]>();
  /** By Deployment: the templates that go into its file. */
  readonly templates = new Map<KubeObject, ClaimTemplate[]>();
  /** The templates of claims that only an overlay or a component has. */
  readonly templatePatches: NewPatch[] = [];
  /** The Deployments that must keep a `volumes` list, even an empty one, because a JSON patch changes that list. */
  readonly needVolumes = new Set<KubeObject>();

  constructor(
    builds: Build[],
    private readonly decisions: Decisions,
  ) {
    for (const { steps } of builds) {
      const replay = new Replay(decisions);
      for (const step of steps) {
        for (const gain of replay.gainsAt(step)) this.addTemplates(gain, step);
        if (step.at === 'labels') replay.addLabels(step, step.onTemplates);
        if (step.at === 'patch') this.addPatch(step, replay);
        if (step.at === 'replacements') this.addReplacements(step, replay);
      }
    }
  }

  private refuse(name: string, message: string): void {
    const fix =
      'Edit it or move it to another kustomization, or pass --claims keep to leave the claims as they are.';
    const finding = error('patch-not-converted', name, message, fix);
    if (!this.findings.some((known) => sameJson(known, finding))) this.findings.push(finding);
  }

  private addTemplates({ workload, templates, inFile }: Gain, { layer, resources }: Step): void {
    const source = workload.origin.object;
    this.templates.set(source, inFile ? templates : (this.templates.get(source) ?? []));
    if (inFile) return;
    const target = atStatefulSet(workload, resources, this.decisions);
    const operations = templates.map((value) => ({ op: 'add', path: pointer([...TEMPLATES, '-']), value }));
    const isSame = (known: NewPatch): boolean =>
      known.layer === layer && sameJson([known.target, known.operations], [target, operations]);
    if (!this.templatePatches.some(isSame)) this.templatePatches.push({ layer, target, operations });
  }

  private addPatch(step: PatchStep, replay: Replay): void {
    const { entry, body } = step;
    const changes = this.patches.get(entry) ?? new Map<PatchBody, PatchChange>();
    for (const { aims, stays, obstacles } of retargetPatch(step, replay)) {
      const known = changes.get(body);
      const all = reconciled([...(known?.aims ?? []), ...aims]);
      changes.set(body, {
        aims: all,
        stays: known?.stays && known.stays !== body ? known.stays : (stays ?? known?.stays),
      });
      this.patches.set(entry, changes);
      for (const obstacle of obstacles) this.refuse(entry.name, obstacle);
      for (const aim of aims) {
        const isRival = (other: Aim): boolean =>
          other.from.origin.object === aim.from.origin.object && sameJson(other.target, aim.target);
        if (all.filter(isRival).length > 1) {
          this.refuse(
            entry.name,
            'Several overlays use this patch, and they would each need a different version of it.',
          );
        }
        if (Array.isArray(aim.body) && aim.body.some((operation) => startsWith(pathIn(operation), VOLUMES))) {
          this.needVolumes.add(aim.from.origin.object);
        }
      }
    }
  }

  private addReplacements(step: Step, replay: Replay): void {
    const { layer } = step;
    const remember = (before: unknown, after: unknown[]): void => {
      if (!sameJson([before], after)) this.items.set(before, after);
    };
    for (const [index, item] of listAt(layer.fields, ['replacements']).entries()) {
      const file = layer.fragments.get(pathOf(item) ?? '');
      const replacements = file ? file.documents.flatMap(({ value }): unknown => value) : [item];
      try {
        for (const each of replacements.filter(isRecord))
          remember(each, retargetReplacement(each, step, replay));
      } catch (cause) {
        if (!(cause instanceof Obstacle)) throw cause;
        this.refuse(file?.path ?? nameEntry(layer, 'replacements', index), cause.message);
      }
    }
    for (const entry of listAt(layer.fields, ['vars']).filter(isRecord))
      remember(entry, retargetVar(entry, step, replay));
    for (const entry of listAt(layer.fields, ['replicas']).filter(isRecord))
      remember(entry, retargetReplicas(entry, step, replay));
  }
}
