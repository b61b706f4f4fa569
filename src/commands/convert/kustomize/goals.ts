import { convertObjects, type ObjectConversion } from '../plan.ts';
import { chosenName, selectDeployments, shareOptions, type ConvertOptions } from '../selection.ts';
import { kindName } from '../../../kube/objects/kinds.ts';
import type { Deployment, KubeObject } from '../../../kube/objects/types.ts';
import { error, warning, type Finding } from '../../../lib/findings.ts';
import { mentioning } from '../../../lib/shell.ts';
import { replacedClaims, type ConversionOptions } from '../../../planning/conversion/types.ts';
import { hasKind } from '../../../yaml/shapes.ts';
import { sourceOf, type Build } from './builds.ts';

/** A build and its conversion. The rewritten files must build exactly these converted objects. */
export type Goal = Build & ObjectConversion;

/** The StatefulSet's Service, by the name that it has in the files. */
export interface ServiceChoice {
  name: string;
  isNew: boolean;
}

export interface Goals {
  goals: Goal[];
  /** The key is the Deployment in its source file. */
  services: Map<KubeObject | undefined, ServiceChoice>;
  findings: Finding[];
}

function nameInFiles(build: Build, built: KubeObject): string {
  return (sourceOf(build, built) ?? built).metadata.name;
}

/** Every name that an object has in the builds. `given`, from a flag, may be its name in the file or in any build. */
function builtNames(builds: Build[], kind: string, given: string): string[] {
  const all = builds.flatMap((build) =>
    build.objects
      .filter((object) => object.kind === kind)
      .map((object) => ({ built: object.metadata.name, written: nameInFiles(build, object) })),
  );
  const written = all.find(({ built }) => built === given)?.written ?? given;
  const names = all.filter((each) => each.written === written).map(({ built }) => built);
  return names.length > 0 ? names : [given];
}

/** A Deployment that is converted in its file is converted in every build that has it. */
function chooseDeployments(builds: Build[], options: ConvertOptions): Set<KubeObject> {
  const workloads = builds.flatMap((build) =>
    build.objects
      .filter(({ kind }) => kind === 'Deployment' || kind === 'StatefulSet')
      .map((built) => ({
        built,
        source: sourceOf(build, built) ?? built,
        asWritten: { ...built, metadata: { name: nameInFiles(build, built) } },
      })),
  );
  const name = chosenName(options);
  const asWritten = workloads.map((each) => each.asWritten);
  const byBuiltName = workloads.find(({ built }) => built.metadata.name === name);
  const deployment = byBuiltName?.asWritten.metadata.name ?? name;
  const chosen = new Set<KubeObject>(selectDeployments(asWritten, { ...options, deployment }));
  const sources = workloads.filter((each) => chosen.has(each.asWritten)).map(({ source }) => source);
  return new Set(workloads.filter(({ source }) => sources.includes(source)).map(({ built }) => built));
}

function affixed(build: Build, beside: KubeObject, name: string): string {
  const { prefix = '', suffix = '' } = build.resources.get(beside) ?? {};
  return prefix + name + suffix;
}

function convertBuilds(
  builds: Build[],
  chosen: Set<KubeObject>,
  options: ConvertOptions,
  services?: Goals['services'],
): Goal[] {
  const keepClaims = options.keepClaims?.flatMap((name) => builtNames(builds, 'PersistentVolumeClaim', name));
  const all = [...chosen].filter((object) => hasKind(object, 'Deployment'));
  const shared = shareOptions(all, { ...options, keepClaims });
  return builds.map((build) => {
    const serviceName = (deployment: Deployment): string | undefined => {
      const { name, isNew } = services?.get(sourceOf(build, deployment)) ?? { name: options.service };
      if (name === undefined) return undefined;
      const named = build.objects.filter(
        (object) =>
          object.kind === 'Service' && [nameInFiles(build, object), object.metadata.name].includes(name),
      );
      const own = affixed(build, deployment, name);
      return isNew || named.length !== 1 ? own : named[0]!.metadata.name;
    };
    const optionsFor = (deployment: Deployment): ConversionOptions => ({
      ...shared(deployment),
      name: options.name && affixed(build, deployment, options.name),
      service: serviceName(deployment),
    });
    const deployments = all.filter((deployment) => build.objects.includes(deployment));
    // It is no error for one overlay to mount no claim, if another overlay gives the Deployment one.
    const mountsClaim = ({ spec }: Deployment): unknown =>
      spec.template.spec.volumes?.some((volume) => volume.persistentVolumeClaim);
    const waived = all.some(mountsClaim) ? ['no-claims'] : [];
    return { ...build, ...convertObjects(build.objects, deployments, optionsFor, waived) };
  });
}

/** Chooses each StatefulSet's Service: an existing one if every build has it, and otherwise a new headless one. */
function chooseServices(goals: Goal[], options: ConvertOptions): Goals['services'] {
  const uses = goals.flatMap((goal) =>
    goal.converted.map(({ deployment, statefulSet, services }) => {
      const existing = services.find(({ metadata }) => metadata.name === statefulSet.spec.serviceName);
      return { source: sourceOf(goal, deployment), existing: existing && nameInFiles(goal, existing) };
    }),
  );
  const taken = goals.flatMap((goal) =>
    goal.objects.filter(({ kind }) => kind === 'Service').map((service) => nameInFiles(goal, service)),
  );
  return new Map(
    uses.map(({ source, existing }): [typeof source, ServiceChoice] => {
      const isEverywhere = uses.every((use) => use.source !== source || use.existing === existing);
      if (existing && isEverywhere) return [source, { name: existing, isNew: false }];
      const stem = `${options.name ?? source?.metadata.name}-headless`;
      let name = stem;
      for (let count = 2; taken.includes(name); count++) name = stem + count;
      return [source, { name: options.service ?? name, isNew: true }];
    }),
  );
}

function notInFiles(build: Build, object: KubeObject, fix: string): Finding[] {
  if (sourceOf(build, object)) return [];
  const remote = [...new Set(build.steps.flatMap(({ layer }) => layer.remote))];
  const message =
    remote.length > 0
      ? `It comes from a remote base, which cannot be rewritten: ${remote.join(' or ')}.`
      : 'No file of the kustomization defines it under this name. A plugin or a replacement creates or renames it.';
  return [error('not-in-files', kindName(object), message, fix)];
}

function checkGoal(goal: Goal): Finding[] {
  const copy = 'Copy it into a file of your own, or convert the repository that it comes from.';
  const deployments = [...goal.refused, ...goal.converted.map(({ deployment }) => deployment)];
  const claims = goal.converted.flatMap((converted) => replacedClaims(converted.claims));
  const diskless = goal.converted.filter((converted) => converted.claims.length === 0);
  return [
    ...deployments.flatMap((deployment) => notInFiles(goal, deployment, copy)),
    ...claims.flatMap(({ claim }) =>
      notInFiles(goal, claim, `${copy} ${mentioning`Or pass --keep-claim ${claim.metadata.name}.`}`),
    ),
    ...goal.findings,
    ...diskless.map(({ deployment }) => {
      const message =
        'In this overlay the Deployment has no claim to migrate. It still becomes a StatefulSet, because its base is converted.';
      const fix = 'Delete the Deployment when you apply this, unless your sync prunes it.';
      return warning('overlay-without-claim', kindName(deployment), message, fix);
    }),
  ].map((finding) => ({ ...finding, object: `${finding.object} in ${goal.folder}` }));
}

/** Converts each build as `convert -f` would. Names in flags are those in the files, without any prefix or suffix. */
export function setGoals(builds: Build[], options: ConvertOptions): Goals {
  const chosen = chooseDeployments(builds, options);
  const services = chooseServices(convertBuilds(builds, chosen, options), options);
  const goals = convertBuilds(builds, chosen, options, services);
  return { goals, services, findings: goals.flatMap(checkGoal) };
}
