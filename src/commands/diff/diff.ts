// Compares new manifests with the cluster, and prints what applying them would do to each claim.
import type { Session } from '../../cli/base.ts';
import { validName } from '../../cli/targets.ts';
import { findingsView } from '../../cli/views/findings-view.ts';
import { headingView } from '../../cli/views/plan-view.ts';
import { count } from '../../cli/views/text.ts';
import { migrateTo, sayingWhere } from '../migrate/rest-of-release.ts';
import { mayDoAnything } from '../../kube/client/access.ts';
import { KINDS, kindName } from '../../kube/objects/kinds.ts';
import type { KubeObject } from '../../kube/objects/types.ts';
import { UsageError, EXIT } from '../../lib/errors.ts';
import { type Finding, warning, bySeverity } from '../../lib/findings.ts';
import { type Advice, shell } from '../../lib/shell.ts';
import { nameSource } from '../../storage/owners/marks.ts';
import { allSourcesOf } from '../../storage/owners/sources.ts';
import { hasKind } from '../../yaml/shapes.ts';
import { findingsOf, withAdviceOnce } from './findings.ts';
import type { Forecast } from './forecast.ts';
import { parseBecomes, readForecast } from './read.ts';
import { fatesView, rowsOf } from './view.ts';

interface DiffOptions {
  sources: string[];
  recursive?: boolean;
  partial?: boolean;
  becomes?: string[];
  /** The value of `-n`. */
  namespace?: string;
}

/** The one command that takes the data of all the workloads along. */
function howToMigrate(
  { release }: Forecast,
  { sources, becomes = [] }: DiffOptions,
  further: string[] = [],
): Advice[] {
  const { state, sources: owners, workloads } = release;
  const [owner] = owners;
  const flags = [...becomes.flatMap((value) => ['--becomes', value]), ...further];
  const isRunByHand =
    owner?.kind === 'Helm' && workloads.every((one) => allSourcesOf(state, one).length <= 1);
  if (isRunByHand)
    return [
      "To upgrade and take the data along, with Helm's own flags after --:",
      shell`kubectl storage upgrade ${owner.name} CHART ${flags} -n ${owner.namespace ?? state.namespace}`,
    ];
  const [only = '-', ...more] = sources;
  return [
    'To take the data along, before these manifests are applied:',
    ...migrateTo(more.length > 0 ? '-' : only, flags, state.namespace),
  ];
}

/** What could not be read, or is not in these manifests, and so is not judged. */
function blindSpots(forecasts: Forecast[], manifests: KubeObject[]): Finding[] {
  const unread = [...new Set(forecasts.flatMap(({ release }) => release.state.unreadable))]
    .filter((kind) => ['PersistentVolume', 'StorageClass', 'CronJob', 'DaemonSet', 'Service'].includes(kind))
    .map((kind) => KINDS[kind].plural);
  const message = `You may not read ${unread.join(', ')}. A volume that cannot be read counts as one that goes with its claim.`;
  const nested = manifests.filter((one) => hasKind(one, 'HelmRelease') || hasKind(one, 'Application'));
  return [
    ...(unread.length > 0 ? [warning('checks-incomplete', '', message)] : []),
    ...nested.map((one) =>
      warning(
        'not-rendered',
        kindName(one),
        'What it installs is not in these manifests, and was not compared.',
        'Render that, and pass it to diff too.',
      ),
    ),
  ];
}

function statusOf(atRisk: number, isRejected: boolean): string {
  if (atRisk > 0) return 'at-risk';
  return isRejected ? 'rejected' : 'safe';
}

function verdict(claims: number, atRisk: number, isRejected: boolean): string {
  if (atRisk > 0)
    return `Data at risk: ${atRisk} of ${count(claims, 'claim')}. Do not apply these manifests as they are.`;
  const safe = claims === 0 ? 'No data at risk: these manifests concern no claim.' : 'No data at risk.';
  return isRejected ? `${safe} But applying them will fail.` : safe;
}

export async function diff({ cluster, terminal }: Session, options: DiffOptions): Promise<number> {
  const { readApplied } = await import('../../yaml/build.ts');
  const { manifests, hooks, release, namespace } = await readApplied(options.sources, options);
  if (manifests.length === 0)
    throw new UsageError('The manifests hold no object.', [
      'If they come from a pipe, see why the command before it failed.',
    ]);
  if (namespace && options.namespace && namespace !== options.namespace)
    throw new UsageError(`Helm rendered this for namespace ${namespace}, and -n says ${options.namespace}.`, [
      'Give both commands the same -n.',
    ]);
  // Sent first and alone, so that a bad login fails only once.
  await mayDoAnything(cluster);
  const home = namespace ? validName(namespace, 'namespace') : cluster.namespace;
  const becomes = parseBecomes(options.becomes);
  const forecasts = await readForecast(cluster, {
    manifests: [...manifests, ...hooks],
    home,
    release,
    becomes,
    isWhole: () => !options.partial,
  });
  const findings = bySeverity([
    ...forecasts.flatMap((forecast) =>
      findingsOf(forecast, {
        migrated: [],
        migrate: (_, flags) => howToMigrate(forecast, options, flags),
      }).map((finding) =>
        forecasts.length > 1 ? sayingWhere(finding, forecast.release.state.namespace) : finding,
      ),
    ),
    ...blindSpots(forecasts, manifests),
  ]);
  const claims = rowsOf(forecasts);
  const owners = forecasts[0]?.release.sources.map(nameSource) ?? [];
  const atRisk = claims.filter((row) => row.atRisk).length;
  const isRejected = forecasts.some(({ rejections }) => rejections.some(({ isForced }) => !isForced));
  const mayBePartial =
    !release && forecasts.some((one) => one.claims.some(({ deletedBy }) => deletedBy === 'pruning'));
  const status = statusOf(atRisk, isRejected);
  const title =
    owners.length > 0
      ? `Compared with ${owners.join(', ')}`
      : 'Compared with the live objects; nothing prunes them';
  await terminal.result(
    { context: cluster.context, namespace: home, owners, status, claims, findings },
    (screen) => [
      ...headingView(screen, title, cluster.context, home),
      ...fatesView(screen, claims, 'IF APPLIED'),
      '',
      ...findingsView(screen, withAdviceOnce(findings), terminal.verbose),
      ...(mayBePartial
        ? screen.paragraph('If these are only a part of the manifests, pass all of them, or --partial.')
        : []),
      ...screen.paragraph(verdict(claims.length, atRisk, isRejected)),
    ],
  );
  return atRisk > 0 ? EXIT.refused : EXIT.done;
}
