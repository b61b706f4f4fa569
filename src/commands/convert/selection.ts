import type { ConversionOptions } from '../../planning/conversion/types.ts';
import { didYouMean } from '../../kube/objects/names.ts';
import { claimsOf } from '../../kube/objects/pods.ts';
import type { Deployment, KubeObject } from '../../kube/objects/types.ts';
import { hasKind } from '../../yaml/shapes.ts';
import { UsageError } from '../../lib/errors.ts';

export interface ConvertOptions extends ConversionOptions {
  deployment?: string;
  inPlace?: boolean;
}

/** The name that `--deployment` gives, which may be written as kubectl prints it. */
export function chosenName({ deployment }: ConvertOptions): string | undefined {
  return deployment?.replace(/^deploy(ments?)?(\.apps)?\//, '');
}

/** The Deployment that `--deployment` names, or else all that mount a claim. Empty if already converted. */
export function selectDeployments(objects: KubeObject[], options: ConvertOptions): Deployment[] {
  const all = objects.filter((object) => hasKind(object, 'Deployment'));
  const name = chosenName(options);
  const chosen = all.filter(({ metadata, spec }) =>
    name === undefined ? claimsOf(spec.template.spec).length > 0 : metadata.name === name,
  );
  const done = (object: KubeObject): boolean =>
    hasKind(object, 'StatefulSet') && object.metadata.name === (options.name ?? name);
  if (name !== undefined && chosen.length === 0 && !objects.some(done)) {
    const names = all.map(({ metadata }) => metadata.name);
    const choice = names.length > 0 ? `They hold ${sample(names)}.` : 'They hold no Deployment at all.';
    throw new UsageError(`The files hold no Deployment named ${name}.`, [didYouMean(name, names) ?? choice]);
  }
  const single = (['name', 'service'] as const).find((flag) => options[flag] !== undefined);
  if (single && new Set(chosen.map(({ metadata }) => metadata.name)).size > 1) {
    throw new UsageError(`--${single} is for one Deployment, and ${chosen.length} would be converted.`, [
      `Pick one with --deployment: ${sample(chosen.map(({ metadata }) => metadata.name))}.`,
    ]);
  }
  return chosen;
}

function sample(names: string[]): string {
  return names.slice(0, 10).join(', ') + (names.length > 10 ? ', …' : '');
}

function namesIn({ spec }: Deployment): { claims: string[]; volumes: string[] } {
  const volumes = (spec.template.spec.volumes ?? []).filter((volume) => volume.persistentVolumeClaim);
  return { claims: claimsOf(spec.template.spec), volumes: volumes.map(({ name }) => name) };
}

/**
 * Gives each Deployment only its own `--keep-claim` and `--template` values. A value that matches no Deployment is
 * given to all, so that it is reported.
 */
export function shareOptions(
  deployments: Deployment[],
  options: ConversionOptions,
): (deployment: Deployment) => ConversionOptions {
  const claims = new Set(deployments.flatMap((deployment) => namesIn(deployment).claims));
  const volumes = new Set(deployments.flatMap((deployment) => namesIn(deployment).volumes));
  return (deployment) => {
    const own = namesIn(deployment);
    const templates = Object.entries(options.templates ?? {});
    return {
      ...options,
      keepClaims: options.keepClaims?.filter((name) => own.claims.includes(name) || !claims.has(name)),
      templates: Object.fromEntries(
        templates.filter(([name]) => own.volumes.includes(name) || !volumes.has(name)),
      ),
    };
  };
}
