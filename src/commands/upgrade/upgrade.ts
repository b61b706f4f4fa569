import type { Session } from '../../cli/base.ts';
import type { WriteOptions } from '../../cli/flags.ts';
import { findingsView } from '../../cli/views/findings-view.ts';
import { count } from '../../cli/views/text.ts';
import { findingsOf, isAmong } from '../diff/findings.ts';
import { isAtRisk, type Forecast, type ClaimForecast } from '../diff/forecast.ts';
import { readNamespace, readForecast } from '../diff/read.ts';
import { rowsOf } from '../diff/view.ts';
import { migrateOperation } from '../migrate/operation.ts';
import {
  planRelease,
  assertLeavesClaims,
  type Choices,
  type ReleaseMigration,
} from '../migrate/whole-release.ts';
import { retainOperation } from '../retain/operation.ts';
import { listJournals } from '../../engine/journal/read.ts';
import { summarizeOperation, hasEnded } from '../../engine/journal/summary.ts';
import { Cluster } from '../../kube/client/cluster.ts';
import { allWorkloads, all } from '../../kube/objects/cluster-state.ts';
import { type Ref, refOf, kindName, refKey } from '../../kube/objects/kinds.ts';
import { Refusal, Failure } from '../../lib/errors.ts';
import { type Finding, hasErrors } from '../../lib/findings.ts';
import { groupBy, distinctBy } from '../../lib/lists.ts';
import { shell, type Advice } from '../../lib/shell.ts';
import type { PreparedOperation } from '../../planning/prepared-operation.ts';
import type { HelmRevision } from '../../storage/owners/helm-release.ts';
import { HELM_RELEASE, INSTANCE, nameSource } from '../../storage/owners/marks.ts';
import { allSourcesOf } from '../../storage/owners/sources.ts';
import { isJournalOf } from '../../storage/stamp.ts';
import { prepareMany } from '../../workflow/batch.ts';
import { assertCanBePassedOn, withPipeRead, flagsFitMigration } from './helm-flags.ts';
import { originOf, renderUpgrade, upgradeArgs, type HelmUpgrade, type Rendered } from './helm.ts';
import { disksToKeep } from './proof.ts';
import { rollbackCommand, UpgradeRecord, type Upgrade } from './record.ts';
import { closeCutOffRevision, ReleaseRun } from './release-run.ts';

export interface UpgradeRequest extends HelmUpgrade, Pick<Choices, 'leave' | 'snapshot'> {
  becomes?: Record<string, string>;
}

/** Flux and Argo CD would undo an upgrade that is not in Git. */
async function assertRunByHand({ cluster }: Session, release: string): Promise<void> {
  const state = await readNamespace(cluster, cluster.namespace);
  const owner = [...allWorkloads(state), ...all(state, 'PersistentVolumeClaim')]
    .filter(
      ({ metadata }) => (metadata.annotations?.[HELM_RELEASE] ?? metadata.labels?.[INSTANCE]) === release,
    )
    .flatMap((one) => allSourcesOf(state, one))
    .find(({ kind }) => kind !== 'Helm');
  if (owner)
    throw new Refusal(
      `${release} belongs to ${nameSource(owner)}, which would undo an upgrade that it did not make.`,
      [
        'Follow docs/guides/gitops.md. Render the new version into a file, and before you commit it:',
        shell`kubectl storage diff -f FILE -n ${cluster.namespace}`,
        shell`kubectl storage migrate --to FILE -n ${cluster.namespace}`,
      ],
    );
}

function forecastFor(
  { cluster }: Session,
  { release, becomes }: UpgradeRequest,
  { manifests }: Rendered,
): Promise<Forecast[]> {
  return readForecast(cluster, { manifests, home: cluster.namespace, release, becomes, isWhole: () => true });
}

/** Once a migration has begun, a rejected update would leave the release halfway, so it is an error here. */
export function strictly(findings: Finding[]): Finding[] {
  return findings.map((one) => (one.id === 'upgrade-rejected' ? { ...one, severity: 'error' } : one));
}

export function claimsAtRiskIn(forecasts: Forecast[]): Ref[] {
  return forecasts.flatMap(({ claims }) =>
    claims.filter((one) => one.deletedBy && isAtRisk(one)).map(({ claim }) => refOf(claim)),
  );
}

/** All the release's claims if its storage changes. A later run protects only those that still need it. */
function claimsToProtect(
  forecasts: Forecast[],
  { members }: ReleaseMigration,
  earlier: Upgrade | undefined,
): Ref[] {
  if (earlier?.protecting) return earlier.protecting;
  const claims = forecasts.flatMap((forecast) => forecast.claims);
  const changes =
    members.length > 0 || claims.some(({ eventual }) => eventual !== 'kept' && eventual !== 'grown');
  if (earlier?.migrations.length) {
    const isMigrated = ({ successions }: ClaimForecast): boolean =>
      successions.some(({ old }) =>
        isAmong(
          old,
          earlier.migrations.map(({ subject }) => subject),
        ),
      );
    return claimsAtRiskIn(
      forecasts.map((one) => ({ ...one, claims: one.claims.filter((claim) => !isMigrated(claim)) })),
    );
  }
  return changes ? claims.map(({ claim }) => refOf(claim)) : [];
}

export function prepareProtection(
  session: Session,
  claims: Ref[],
  options: WriteOptions,
): Promise<PreparedOperation[]> {
  const members = [...groupBy(claims, ({ namespace = '' }) => [namespace])].map(([namespace, targets]) => ({
    namespace,
    request: { command: 'retain' as const, targets, goal: 'Retain' as const },
  }));
  return prepareMany(session, retainOperation, members, options, {}, false);
}

async function migrationsOf(
  cluster: Cluster,
  { subjects, parked }: ReleaseMigration,
): Promise<Upgrade['migrations']> {
  const migrations: Upgrade['migrations'] = [];
  const all = [...subjects, ...parked.map(({ plan }) => plan.subject)];
  for (const [namespace, own] of groupBy(all, (subject) => [subject.namespace ?? ''])) {
    const ended = (await listJournals(cluster, namespace)).map(summarizeOperation).filter(hasEnded);
    for (const subject of own)
      migrations.push({
        subject,
        earlier: ended.map(({ name }) => name).filter((name) => isJournalOf(name, subject)),
      });
  }
  return migrations;
}

/** The record that this run continues: that of an unfinished upgrade, or of the same upgrade run once more. */
function recordToContinue(
  { upgrade }: UpgradeRecord,
  deployed: HelmRevision | undefined,
  rendered: Rendered,
): Upgrade | undefined {
  if (!upgrade || !deployed) return undefined;
  if (upgrade.state === 'upgrading') return deployed.number <= upgrade.last ? upgrade : undefined;
  const isRepeat =
    upgrade.state === 'upgraded' &&
    deployed.number === upgrade.last &&
    originOf(deployed) === originOf(rendered);
  return isRepeat ? upgrade : undefined;
}

/** What stands between the cluster as it is now and Helm's upgrade. Checked last before Helm runs. */
async function assertSafeNow(session: Session, request: UpgradeRequest, planned: Rendered): Promise<void> {
  const rendered = await renderUpgrade(session, request, planned.chartVersion);
  if (originOf(rendered) !== originOf(planned))
    throw new Failure('The chart or its values have changed since the plan was made.');
  const forecasts = await forecastFor(session, request, rendered);
  const findings = forecasts.flatMap((forecast) =>
    findingsOf(forecast, { migrated: [], leave: request.leave ?? [], migrate: () => [] }),
  );
  failOnErrors(
    session,
    strictly(findings),
    'Helm was not run, because the upgrade is not safe as the cluster is now.',
  );
}

export function failOnErrors({ terminal }: Session, findings: Finding[], message: string): void {
  const errors = findings.filter(({ severity }) => severity === 'error');
  terminal.err.print(findingsView(terminal.err, errors));
  if (errors.length > 0) throw new Failure(message);
}

/** These findings of a migration are about the steps that `upgrade` takes itself. */
export function withinRelease(operation: PreparedOperation): PreparedOperation {
  const findings = operation.findings.filter(
    ({ id }) => !['source-owned', 'source-changed', 'stays-retained', 'retain-limits'].includes(id),
  );
  const { again } = operation;
  return { ...operation, findings, again: again && (async () => withinRelease(await again())) };
}

export function howToUnprotect({ disks }: Upgrade, side: 'before' | 'after'): Advice[] {
  const commands = [...groupBy(disks, (disk) => [disk[side].namespace ?? ''])].map(
    ([namespace, own]) =>
      shell`kubectl storage retain --undo ${[...new Set(own.map((disk) => kindName(disk[side])))]} -n ${namespace}`,
  );
  return commands.length > 0
    ? ['The disks now outlive their claims. To restore their old policy:', ...commands]
    : [];
}

export async function upgrade(
  session: Session,
  given: UpgradeRequest,
  options: WriteOptions,
): Promise<number> {
  const { cluster } = session;
  const { namespace } = cluster;
  const { release, leave, snapshot } = given;
  assertCanBePassedOn(given.helmFlags);
  const { flags: helmFlags, input } = await withPipeRead(given.helmFlags);
  const request = { ...given, helmFlags, input };
  await assertRunByHand(session, release);
  const record = await UpgradeRecord.open(session, release);
  const goBack = rollbackCommand(release, namespace);
  if (record.upgrade?.state === 'rolling-back')
    throw new Refusal(`The rollback of Helm release ${release} is not finished.`, ['To finish it:', goBack]);
  const deployed = (await closeCutOffRevision(session, record, options)).find(
    ({ status }) => status === 'deployed',
  );
  const rendered = await renderUpgrade(session, request);
  const forecasts = await forecastFor(session, request, rendered);
  assertLeavesClaims(forecasts, leave);
  const migration = await planRelease(cluster, forecasts, { leave, snapshot }, { protects: true });
  const earlier = recordToContinue(record, deployed, rendered);
  const protecting = claimsToProtect(forecasts, migration, earlier);
  const upgraded: Upgrade = {
    state: 'upgrading',
    from: earlier?.from ?? deployed?.number ?? 0,
    last: earlier?.last ?? deployed?.number ?? 0,
    protecting,
    migrations: distinctBy(
      [...(earlier?.migrations ?? []), ...(await migrationsOf(cluster, migration))],
      ({ subject }) => refKey(subject),
    ),
    disks: distinctBy(
      [...(earlier?.disks ?? []), ...disksToKeep(forecasts, leave)],
      ({ volume, after }) => `${volume} ${refKey(after)}`,
    ),
  };
  const migrates =
    upgraded.migrations.length > 0 && (earlier?.state !== 'upgraded' || migration.members.length > 0);
  const findings = [...strictly(migration.findings), ...(migrates ? flagsFitMigration(helmFlags) : [])];
  const inputs = { manifests: rendered.manifests, together: migration.subjects, isReleaseChecked: true };
  const protection = hasErrors(findings)
    ? []
    : (await prepareProtection(session, protecting, options)).map(withinRelease);
  const migrations = hasErrors(findings)
    ? []
    : (await prepareMany(session, migrateOperation, migration.members, options, inputs, true)).map(
        withinRelease,
      );
  const plan = {
    title: `Upgrade Helm release ${release} to ${rendered.chart} ${rendered.chartVersion}`,
    claims: rowsOf(forecasts),
    findings,
    operations: [...protection, ...migrations],
    rest: [
      `Run helm upgrade, with the same chart and values${migrates || protecting.length > 0 ? '' : '. No storage changes'}`,
      ...(migrates ? ['Delete the old workloads and claims that Helm has left, but no disk'] : []),
      `Wait until each workload runs on its data`,
    ],
    question:
      migration.members.length > 0
        ? `Migrate ${count(migration.members.length, 'workload')} and upgrade?`
        : 'Upgrade?',
  };
  const afterFailure = [
    'To go on, run the same command again.',
    ...(upgraded.from > 0 ? ['To take the whole release back:', goBack] : []),
  ];
  const run = new ReleaseRun(session, record, options, afterFailure);
  return (
    (await run.propose(plan)) ??
    run.run(plan, upgraded, 'completed', async () => {
      await run.operate(protection);
      await record.save({ protecting: undefined });
      await run.operate(migrations);
      await assertSafeNow(session, request, rendered);
      await run.helm(upgradeArgs(request, rendered.chartVersion), input);
      await run.finish(upgraded);
      await run.prove(upgraded, 'after');
      await record.save({ state: 'upgraded' });
      const wayBack =
        upgraded.from > 0 ? [`To go back to revision ${upgraded.from}, with the data:`, goBack] : [];
      return [...(migrates || protecting.length > 0 ? howToUnprotect(upgraded, 'after') : []), ...wayBack];
    })
  );
}
