import { Flags, type Interfaces } from '@oclif/core';
import { repeatable } from './flags.ts';
import { UsageError } from '../lib/errors.ts';
import type { ConversionOptions } from '../planning/conversion/types.ts';

export const conversionFlags = {
  claims: Flags.option({
    options: ['rename', 'keep'] as const,
    summary:
      'Turn claims into templates, or mount them by name. By default, single-node claims are renamed and shared ones kept.',
  })(),
  'keep-claim': repeatable('Mount this claim by name.', 'CLAIM'),
  name: Flags.string({ summary: "The StatefulSet's name; the Deployment's by default.", helpValue: 'NAME' }),
  template: repeatable("Name a volume's claim template; by default it has the volume's name.", 'VOLUME=NAME'),
  service: Flags.string({
    summary: "The StatefulSet's Service. A headless one is created if there is none.",
    helpValue: 'NAME',
  }),
  'pod-management-policy': Flags.option({
    options: ['OrderedReady', 'Parallel'] as const,
    summary: 'How the StatefulSet starts its pods.',
  })(),
  'other-replicas': Flags.option({
    options: ['empty', 'clone'] as const,
    summary: 'Whether replicas after the first start with an empty volume or a clone of a renamed claim.',
  })(),
};

function templateNames(pairs: string[]): Record<string, string> {
  const entries = pairs.map((pair): [string, string] => {
    const [volume, name, ...rest] = pair.split('=');
    if (volume && name && rest.length === 0) return [volume, name];
    throw new UsageError(`--template ${pair} is not of the form VOLUME=NAME.`, [
      'For example: --template jenkins-home=data',
    ]);
  });
  return Object.fromEntries(entries);
}

export function conversionOptions(
  flags: Interfaces.InferredFlags<typeof conversionFlags>,
): ConversionOptions {
  return {
    claims: flags.claims,
    keepClaims: flags['keep-claim'],
    name: flags.name,
    templates: flags.template && templateNames(flags.template),
    service: flags.service,
    podManagementPolicy: flags['pod-management-policy'],
    otherReplicas: flags['other-replicas'],
  };
}
