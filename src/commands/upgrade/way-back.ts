// `rollback release/NAME`: each migration is rolled back first, and then Helm, so that no old workload starts blank.
import type { Session } from '../../cli/base.ts';
import type { WriteOptions } from '../../cli/flags.ts';
import { validName } from '../../cli/targets.ts';
import { findingsOf } from '../diff/findings.ts';
import type { Forecast } from '../diff/forecast.ts';
import { rebindOperation } from '../rebind/operation.ts';
import type { RebindRequest } from '../rebind/request.ts';
import { isEmpty, type Journal, listJournals, parseJournal } from '../../engine/journal/read.ts';
import { summarizeOperation } from '../../engine/journal/summary.ts';
import { journalCommand } from '../../engine/plan/advice.ts';
import { intentOf } from '../../engine/plan/intent.ts';
import { volumeIn } from '../../engine/plan/outcome.ts';
import { ignoreStatus } from '../../kube/client/api-error.ts';
import { Cluster } from '../../kube/client/cluster.ts';
import { type Ref, kindName, ref } from '../../kube/objects/kinds.ts';
import { isObjectName } from '../../kube/objects/names.ts';
import type { KubeObject, StatefulSet } from '../../kube/objects/types.ts';
import { templateClaims } from '../../kube/objects/volumes.ts';
import { isWorkload, claimNamed } from '../../kube/objects/workloads.ts';
import { UsageError, Refusal } from '../../lib/errors.ts';
import { type Finding, hasErrors } from '../../lib/findings.ts';
import { type Advice, shell } from '../../lib/shell.ts';
import type { PreparedOperation } from '../../planning/prepared-operation.ts';
import { discard } from '../../recovery/open-journal.ts';
import { prepareRecovery } from '../../recovery/prepare.ts';
import { manifestsOfRevision } from '../../recovery/source-reader.ts';
import { type Member, prepareMany } from '../../workflow/batch.ts';
import { operationOf } from '../../workflow/operation.ts';
import { unfinishedAmong } from '../../workflow/selection.ts';
import { rollbackArgs } from './helm.ts';
import { newestOf, readOldRevision, claimsStayAsTheyAre, addRevisionsFor } from './old-revision.ts';
import { disksAsOfNow, PROOF_STAGE } from './proof.ts';
import {
  journalsOf,
  rollbackCommand,
  UpgradeRecord,
  type Upgrade,
  recordRef,
  parseRecord,
} from './record.ts';
import { closeCutOffRevision, ReleaseRun, titlesOf } from './release-run.ts';
import { settingsForRollbacks, assuming, describeSettings, applySettings } from './settings.ts';
import {
  strictly,
  withinRelease,
  claimsAtRiskIn,
  prepareProtection,
  failOnErrors,
  howToUnprotect,
  afterProtection,
} from './stages.ts';

function byUpgrade(release: string, namespace: string): Advice[] {
  return [
    'To go back by an upgrade to the old chart, with its values after --:',
    shell`kubectl storage upgrade ${release} CHART -n ${namespace}`,
  ];
}

/** What Helm's rollback would do, to the workloads that no rollback of a migration takes care of. */
function obstacles(forecasts: Forecast[], upgrade: Upgrade, migrated: Ref[], protects: boolean): Finding[] {
  const kept = new Set(upgrade.disks.filter(({ before }) => before).map(({ volume }) => volume));
  return forecasts.flatMap((forecast) => {
    const [source] = forecast.release.sources;
    // The old revision never had the other claims, so it lacks nothing without them.
    const leave = forecast.claims
      .filter(({ claim }) => !kept.has(claim.spec.volumeName ?? ''))
      .map(({ claim }) => kindName(claim));
    return strictly(findingsOf(forecast, { migrated, leave, protects }))
      .filter(({ id }) => id !== 'upgrade-hides-data' && id !== 'mount-changes')

      .map((finding) => ({
        ...finding,
        message: finding.message.replace('The new version', 'The old revision'),
        fix:
          finding.severity === 'error' && source
            ? byUpgrade(source.name, source.namespace ?? '')
            : finding.fix,
      }));
  });
}

/** A claim that the user renamed for the upgrade stands in the way until that rename is rolled back. */
async function withRenamesFirst(
  cluster: Cluster,
  release: string,
  { disks }: Upgrade,
  findings: Finding[],
): Promise<Finding[]> {
  if (!hasErrors(findings)) return findings;
  const renames = (await listJournals(cluster, cluster.namespace))
    .filter((one) => ['parked', 'completed'].includes(summarizeOperation(one).status))
    .map(parseJournal)
    .filter(({ plan }) => plan.request.command === 'rename');
  return findings.map((finding) => {
    const rename = renames.findLast(({ plan }) =>
      plan.mounts.some(
        ({ after }) =>
          after.claim === finding.object && disks.some(({ volume }) => volume === volumeIn(after)),
      ),
    );
    if (!rename) return finding;
    const fix = [
      'It was renamed for the upgrade. Take that back first:',
      journalCommand('rollback', rename.ref),
      rollbackCommand(release, cluster.namespace),
    ];
    return { ...finding, fix };
  });
}

async function prepareRollbacks(
  session: Session,
  journals: Journal[],
  options: WriteOptions,
): Promise<PreparedOperation[]> {
  const operations: PreparedOperation[] = [];
  for (const journal of journals.toReversed()) {
    const { state, undoReached } = journal.progress;
    if (state === 'rolled-back' || state === 'abandoned' || undoReached === 'finish') continue;
    const prepare = async (): Promise<PreparedOperation> =>
      withinRelease(await prepareRecovery(session, operationOf(journal), journal, 'rollback', options));
    operations.push({ ...(await prepare()), again: prepare });
  }
  return operations;
}

/** A replica that the upgrade removed may have taken its claim along. It gets its retained volume back before it starts. */
async function prepareRebinds(
  session: Session,
  { disks }: Upgrade,
  old: KubeObject[],
  options: WriteOptions,
): Promise<PreparedOperation[]> {
  const members: Member<RebindRequest>[] = [];
  const journals = await listJournals(session.cluster, session.cluster.namespace);
  const begun = unfinishedAmong(journals, 'rebind').map(({ plan }) => kindName(plan.subject));
  for (const { volume, before } of disks) {
    const live = await session.cluster.get(ref('PersistentVolume', volume));
    const { name = '', namespace = '' } = live?.spec.claimRef ?? {};
    const workload = old.filter(isWorkload).find((one) => before && kindName(one) === kindName(before));
    if (
      (live?.status?.phase === 'Released' || begun.includes(`pv/${volume}`)) &&
      workload &&
      templateClaims(workload as StatefulSet, [claimNamed(name)]).length > 0
    )
      members.push({ namespace, request: { command: 'rebind', volume, claim: name } });
  }
  return prepareMany(session, rebindOperation, members, options, {}, true);
}

/** Whether the word means a Helm release's upgrade. A bare name does if that upgrade has migrated its namesake. */
export async function releaseMeant(
  { cluster }: Session,
  [word = '', ...more]: string[],
): Promise<string | undefined> {
  if (word.startsWith('release/')) return validName(word.slice('release/'.length));
  if (word === 'release' && more[0]) return validName(more[0]);
  if (more.length > 0 || !isObjectName(word)) return undefined;
  const configMap = await ignoreStatus([403], cluster.get(recordRef(word, cluster.namespace)));
  if (!configMap) return undefined;
  const own = (await journalsOf(cluster, parseRecord(configMap))).map(({ ref }) => ref.name);
  const namesakes = (await listJournals(cluster, cluster.namespace))
    .map(summarizeOperation)
    .filter(({ subject }) => subject.split('/')[1] === word);
  const latest = namesakes.at(-1);
  return !latest || own.includes(latest.name) ? word : undefined;
}

/** The upgrade to take back, and Helm's revision before it. */
async function wayBackOf(session: Session, record: UpgradeRecord, options: WriteOptions) {
  const { release, upgrade } = record;
  const { namespace } = session.cluster;
  const refusal = (message: string): Refusal => new Refusal(message, byUpgrade(release, namespace));
  if (!upgrade || upgrade.from === 0)
    throw refusal(`kubectl storage has not upgraded a Helm release ${release} in namespace ${namespace}.`);
  const revisions = await closeCutOffRevision(session, record, options);
  const old = revisions.find(({ number }) => number === upgrade.from);
  const deployed = revisions.find(({ status }) => status === 'deployed');
  if (!old) throw refusal(`Helm has no revision ${upgrade.from} of ${release} in its Secrets.`);
  // Someone may have run helm rollback by hand, which is no obstacle.
  if (deployed && deployed.number > upgrade.last && deployed.manifest !== old.manifest)
    throw refusal(`Helm release ${release} has been upgraded again since, to revision ${deployed.number}.`);
  return {
    upgrade: { ...upgrade, disks: await disksAsOfNow(session.cluster, upgrade.disks) },
    old,
    newest: newestOf(revisions) ?? old,
  };
}

async function planRollback(session: Session, record: UpgradeRecord, options: WriteOptions) {
  const { cluster } = session;
  const { release } = record;
  const { namespace } = cluster;
  const { upgrade, old, newest } = await wayBackOf(session, record, options);
  const isOver = upgrade.state === 'rolled-back';
  // Settings that were applied ahead of Helm are taken back by its rollback too.
  const needsHelm = !isOver && (newest !== old || upgrade.hasSettings === true);
  const journals: Journal[] = [];
  const empty: Journal[] = [];
  for (const journal of isOver ? [] : await journalsOf(cluster, upgrade)) {
    if (await isEmpty(cluster, journal)) empty.push(journal);
    else journals.push(journal);
  }
  const migrated = journals.flatMap(({ plan }) => [
    plan.subject,
    intentOf(plan).workloads.replacement?.object ?? plan.subject,
  ]);
  const revision = needsHelm
    ? await readOldRevision(cluster, release, old)
    : { forecasts: [], manifests: [], kept: [] };
  const { forecasts } = revision;
  const protecting = upgrade.protecting ?? claimsAtRiskIn(forecasts, migrated);
  const oldManifests = await manifestsOfRevision(old);
  const protection = await prepareProtection(session, protecting, options);
  const prepared = await prepareRollbacks(session, journals, options);
  const subjects = prepared.map(({ runPlan }) => runPlan.plan.subject);
  const unchanged = upgrade.hasSettings ? [] : await manifestsOfRevision(newest);
  const settings = settingsForRollbacks(oldManifests, unchanged, namespace, subjects);
  const rebinds = needsHelm ? await prepareRebinds(session, upgrade, oldManifests, options) : [];
  const rollbacks = [
    ...prepared.map((one) => afterProtection(protection, assuming(settings, one))),
    ...rebinds,
  ];
  const plan = {
    title: `Take Helm release ${release} back to revision ${old.number}, of ${old.chart} ${old.chartVersion}`,
    claims: [],
    findings: [
      ...(await withRenamesFirst(cluster, release, upgrade, obstacles(forecasts, upgrade, migrated, true))),
      ...claimsStayAsTheyAre(revision),
    ],
    operations: [...protection, ...rollbacks],
    stages: [
      ...titlesOf(protection),
      ...describeSettings(settings),
      ...titlesOf(rollbacks),
      ...(needsHelm ? [`Run helm rollback to revision ${old.number}`] : []),
      ...(needsHelm && journals.length > 0
        ? ['Delete the new workloads that Helm has left, but no disk']
        : []),
      PROOF_STAGE,
    ],
    question: 'Roll back?',
  };
  const state = isOver ? 'rolled-back' : 'rolling-back';
  return {
    plan,
    upgrade: { ...upgrade, protecting, state } as const,
    old,
    needsHelm,
    empty,
    protection,
    settings,
    rollbacks,
  };
}

export async function rollBackRelease(
  session: Session,
  release: string,
  options: WriteOptions,
): Promise<number> {
  const { cluster } = session;
  if (options.out !== undefined)
    throw new UsageError('The rollback of a Helm release cannot be saved as a plan.', [
      'To see it, pass --dry-run.',
    ]);
  const record = await UpgradeRecord.open(session, release);
  const { plan, upgrade, old, needsHelm, empty, protection, settings, rollbacks } = await planRollback(
    session,
    record,
    options,
  );
  const run = new ReleaseRun(session, record, options, [
    'To finish the rollback:',
    rollbackCommand(release, cluster.namespace),
  ]);
  const work = async (): Promise<Advice[]> => {
    await run.operate(protection);
    await record.save({ protecting: undefined });
    for (const journal of empty) await discard(session, journal);
    await applySettings(cluster, release, settings);
    await run.operate(rollbacks);
    if (needsHelm) {
      const revision = await readOldRevision(cluster, release, old);
      const findings = obstacles(revision.forecasts, upgrade, [], false);
      failOnErrors(
        session,
        findings,
        'Helm was not run, because its rollback is not safe as the cluster is now.',
      );
      const target = await addRevisionsFor(cluster, record, old, revision);
      await run.helm(await rollbackArgs(session, release, old, target));
    }
    await run.finish(upgrade);
    await run.prove(upgrade, 'before');
    await record.save({ state: 'rolled-back' });
    return upgrade.migrations.length > 0 ? howToUnprotect(upgrade, 'before') : [];
  };
  return (await run.propose(plan)) ?? run.run(plan, upgrade, 'rolled-back', work);
}
