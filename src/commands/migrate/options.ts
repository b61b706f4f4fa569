import { kindName, kubectlArgs, type Ref } from '../../kube/objects/kinds.ts';
import { UsageError } from '../../lib/errors.ts';
import { shell, withArgs } from '../../lib/shell.ts';
import type { MigrateRequest } from './request.ts';

type Options = Omit<MigrateRequest, 'command'>;

function firstGiven(flags: Record<string, unknown>): string | undefined {
  return Object.entries(flags).find(([, value]) => value !== undefined && value !== false)?.[0];
}

function assertFitDeployment({ name }: Ref, { kind, replace }: Options, hasManifests: boolean): void {
  const flag = firstGiven({
    '--kind deployment': kind === 'deployment' && !hasManifests,
    '--replace': replace,
  });
  if (flag)
    throw new UsageError(`${flag} is for a StatefulSet, and a bare name means a Deployment.`, [
      `Name a StatefulSet as sts/${name}.`,
    ]);
}

function assertFitStatefulSet(subject: Ref, options: Options, hasManifests: boolean): void {
  const { kind, name, templates, service, podManagementPolicy, claims, replace } = options;
  const ofStatefulSet = { '--service': service, '--pod-management-policy': podManagementPolicy };
  const refuse = (flags: Record<string, unknown>, why: string): void => {
    const flag = firstGiven(flags);
    if (flag) throw new UsageError(`${flag} ${why}.`, [`Leave ${flag} out.`]);
  };
  refuse(
    { '--keep-claim': options.keepClaims, '--other-replicas': options.otherReplicas },
    'is for migrating a Deployment',
  );
  if (kind !== 'deployment') refuse({ '--claims': claims }, 'is for a migration from or to a Deployment');
  else if (!hasManifests)
    refuse({ ...ofStatefulSet, '--template': templates }, 'does not apply to the Deployment that is made');
  if (replace) {
    refuse(
      { ...ofStatefulSet, '--to': hasManifests, '--kind': kind },
      'does not go with --replace, which changes no workload',
    );
    refuse(
      { '--restore-reclaim-policy': options.restoreReclaimPolicy },
      'does not go with --replace, which leaves every volume Retain',
    );
  }
  if (hasManifests || kind === 'deployment' || firstGiven({ name, templates, ...ofStatefulSet })) return;
  const command = shell`kubectl storage migrate ${kubectlArgs(subject)}`;
  throw new UsageError(`Say what ${kindName(subject)} should become.`, [
    withArgs(command, '--to', 'FILE'),
    withArgs(command, '--name', 'NAME', '--template', 'OLD=NEW'),
    withArgs(command, '--kind', 'deployment'),
  ]);
}

/** Refuses a flag that would be ignored for these workloads. */
export function assertOptionsFit(subjects: Ref[], options: Options, hasManifests: boolean): void {
  const forOne = firstGiven({
    '--name': options.name,
    '--service': options.service,
    '--template': options.templates,
    '--keep-claim': options.keepClaims,
  });
  if (subjects.length > 1 && forOne)
    throw new UsageError(`${forOne} is for one ${subjects[0]?.kind}, and there are ${subjects.length}.`, [
      'Migrate that one by itself.',
    ]);
  if (options.leave && !hasManifests)
    throw new UsageError('--leave is for a volume that the manifests of --to no longer have.', [
      'Pass --to as well, or remove --leave.',
    ]);
  for (const subject of subjects) {
    if (subject.kind === 'Deployment') assertFitDeployment(subject, options, hasManifests);
    else assertFitStatefulSet(subject, options, hasManifests);
  }
}

/** Refuses a flag that is for one workload, when `--to` chooses the workloads. */
export function assertFitRelease({ name, templates, kind, replace }: Options): void {
  const flag = firstGiven({
    '--name': name,
    '--template': templates,
    '--kind': kind,
    '--replace': replace,
  });
  if (flag)
    throw new UsageError(`${flag} is for one workload, and none is named.`, [
      'Name that workload, as deploy/NAME or sts/NAME.',
    ]);
}
