// A migration is followed by an upgrade of the whole Helm release or repository. This file checks what that upgrade
// would do to the claims of the workloads that are not migrated.
import { findingsOf, isAmong, needMigration, type Remedies } from '../diff/findings.ts';
import { forecastOf } from '../diff/forecast.ts';
import { type ClusterState, claimsOfTarget } from '../../kube/objects/cluster-state.ts';
import { refOf, kindName } from '../../kube/objects/kinds.ts';
import { isParked } from '../../kube/objects/pods.ts';
import type { Workload } from '../../kube/objects/types.ts';
import { type Finding, warning } from '../../lib/findings.ts';
import { type Advice, asRepeat, shell } from '../../lib/shell.ts';
import type { PlanInputs } from '../../planning/planner.ts';
import { allSourcesOf } from '../../storage/owners/sources.ts';
import { homeOf, Release, releaseOf } from './release.ts';
import { type MigrateRequest, flagsBesideManifests } from './request.ts';

/** The workloads of the same source that the same command has yet to migrate. */
export function stillToMigrate(
  state: ClusterState,
  original: Workload,
  { together }: PlanInputs,
): Workload[] {
  const others = releaseOf(state, original)?.workloads.filter((one) => one !== original) ?? [];
  return others.filter((one) => isAmong(one, together));
}

/** Whether another workload of the same source is parked for the upgrade, or is about to be. */
export function sharesUpgrade(state: ClusterState, original: Workload, { together }: PlanInputs): boolean {
  const others = releaseOf(state, original)?.withParked.filter((one) => one !== original) ?? [];
  return others.some((one) => isParked(one.spec.template.spec) || isAmong(one, together));
}

/** `migrate` with the manifests that `--to` or `-f` named. */
export function migrateTo(from: string, words: string[], namespace: string): Advice[] {
  const command = asRepeat(shell`kubectl storage migrate ${words} --to ${from} -n ${namespace}`);
  return [from === '-' ? { ...command, comment: 'with the same manifests on standard input' } : command];
}

function uncheckedNamespace({ namespace }: ClusterState): Finding {
  const message = `The upgrade also changes namespace ${namespace}, whose claims you may not list.`;
  return warning('checks-incomplete', '', message, 'Have someone who may run this command with --dry-run.');
}

/** Refuses a migration if the upgrade that must follow it would destroy another claim, or take one from its workload. */
export function otherClaimsSurvive(
  state: ClusterState,
  original: Workload,
  request: MigrateRequest,
  { manifests, manifestsFrom = '-', together, isReleaseChecked }: PlanInputs,
): Finding[] {
  const [source] = allSourcesOf(state, original);
  if (!manifests || !source || isReleaseChecked) return [];
  // Helm renders the whole release. The manifests from a repository may be only a part of it.
  const version = { manifests, home: homeOf(source, state), isWhole: source.kind === 'Helm' };
  const migrated = together ?? [refOf(original)];
  const flags = flagsBesideManifests(request);
  const parts = [state, ...(state.otherNamespaces ?? [])];
  const unread = parts.filter(({ unreadable }) => unreadable.includes('PersistentVolumeClaim'));
  const forecasts = forecastOf(parts.map((part) => new Release(part, [source], version)));
  const findings = forecasts.flatMap((forecast) => {
    const { namespace } = forecast.release.state;
    const names = [...new Set([...migrated, ...needMigration(forecast)].map(kindName))];
    // One command takes them all only in its own namespace, and without a flag that is for a single workload.
    const isForOne = namespace !== state.namespace || (request.name ?? request.templates);
    const forAll = [
      'To migrate them all before the upgrade:',
      ...migrateTo(manifestsFrom, [...names, ...flags], namespace),
    ];
    const remedies: Remedies = {
      migrated,
      leave: request.leave ?? [],
      migrate: isForOne ? undefined : () => forAll,
      names: true,
    };
    const own = migrated.flatMap((subject) => claimsOfTarget(forecast.release.state, subject)).map(kindName);
    // The migration compares the mounts of its own claims.
    return findingsOf(forecast, remedies)
      .filter(({ id, object }) => id !== 'upgrade-hides-data' || !own.includes(object))
      .map((finding) => (namespace === state.namespace ? finding : sayingWhere(finding, namespace)));
  });
  return [...unread.map(uncheckedNamespace), ...findings];
}

export function sayingWhere(finding: Finding, namespace: string): Finding {
  return { ...finding, message: `In namespace ${namespace}: ${finding.message}` };
}
