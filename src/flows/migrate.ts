import { listJournals, parseJournal } from '../engine/journal.ts';
import { UsageError } from '../model/errors.ts';
import type { KubeObject } from '../model/objects.ts';
import { claimsOf } from '../model/pods.ts';
import { parseTargets } from '../model/targets.ts';
import type { RequestFor } from '../model/request.ts';
import type { WriteOptions } from './job.ts';
import { operate } from './operate.ts';
import type { Session } from './session.ts';

export interface MigrateSelection {
  names: string[];
  selector?: string;
  all?: boolean;
  /** The file, folder or `-` of `--to`. */
  to?: string;
}

export type MigrateOptions = Omit<RequestFor<'migrate'>, 'command' | 'deployment'>;

/** Those that mount a claim, and those whose migration got as far as deleting them and then stopped. */
async function selected({ cluster }: Session, labelSelector: string | undefined): Promise<string[]> {
  const { namespace } = cluster;
  const [deployments, statefulSets, journals] = await Promise.all([
    cluster.list('Deployment', { namespace, labelSelector }),
    cluster.list('StatefulSet', { namespace, labelSelector, metadataOnly: true }),
    listJournals(cluster, namespace),
  ]);
  const unfinished = journals
    .map(parseJournal)
    .filter(({ plan, progress }) => plan.request.command === 'migrate' && progress.state === 'open')
    .map(({ plan }) => plan.subject.name)
    .filter((name) => statefulSets.some(({ metadata }) => metadata.name === name));
  const withClaims = deployments
    .filter(({ spec }) => claimsOf(spec.template.spec).length > 0)
    .map(({ metadata }) => metadata.name);
  return [...new Set([...unfinished, ...withClaims])];
}

async function readTo(source: string): Promise<KubeObject[]> {
  const { objectsIn, readManifests } = await import('../manifests/files/read.ts');
  return objectsIn(await readManifests(source));
}

export async function migrate(
  session: Session,
  selection: MigrateSelection,
  options: MigrateOptions,
  write: WriteOptions,
): Promise<number> {
  const { names, selector, all, to } = selection;
  const ways = [names.length > 0, selector !== undefined, all].filter(Boolean).length;
  if (ways !== 1) {
    throw new UsageError(
      ways === 0 ? 'Name the Deployment to migrate.' : 'Give names, -l or --all, but only one of them.',
      ['kubectl storage migrate jenkins', 'To see which Deployments have claims:', 'kubectl storage audit'],
    );
  }
  const manifests = to === undefined ? undefined : await readTo(to);
  const deployments =
    names.length > 0
      ? parseTargets(names, ['Deployment'], session.cluster.namespace, 'Deployment').map(({ name }) => name)
      : await selected(session, selector);
  const forOne = {
    '--name': options.name,
    '--service': options.service,
    '--template': options.templates,
    '--keep-claim': options.keepClaims,
  };
  const misplaced = Object.entries(forOne).find(([, value]) => value !== undefined);
  if (deployments.length > 1 && misplaced) {
    throw new UsageError(`${misplaced[0]} is for one Deployment, and there are ${deployments.length}.`, [
      'Migrate that one by itself.',
    ]);
  }
  if (deployments.length === 0)
    session.terminal.say(
      `No Deployment in namespace ${session.cluster.namespace} ${all ? '' : 'matches and '}mounts a claim.`,
    );
  const requests = deployments.map((deployment) => ({
    command: 'migrate' as const,
    deployment,
    ...options,
    fromManifests: manifests && true,
  }));
  return operate(session, requests, write, { manifests });
}
