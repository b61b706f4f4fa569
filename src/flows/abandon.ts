import { unless } from '../cluster/api-error.ts';
import { Admission } from '../engine/admission.ts';
import { takeOver } from '../engine/engine.ts';
import { Damaged, isEmpty, type Journal } from '../engine/journal.ts';
import { permissionsFor, type Itinerary } from '../engine/outline.ts';
import { missingPermissions } from '../engine/permissions.ts';
import { EXIT, Refusal } from '../model/errors.ts';
import { hasErrors, warning } from '../model/findings.ts';
import { refOf, spell } from '../model/kinds.ts';
import type { ConfigMap, Workload } from '../model/objects.ts';
import { journalCommand } from '../model/operation.ts';
import type { PlannedStep } from '../model/plan.ts';
import { ORIGINAL_POLICY } from '../model/protection.ts';
import { shell } from '../model/shell.ts';
import { stampsOn } from '../model/stamp.ts';
import { policyOf } from '../model/volumes.ts';
import { stepsToAbandon, stepToRestore } from '../plans/recovery/abandon.ts';
import { adviceAfterAbandoning } from '../plans/recovery/way-up.ts';
import { findOperation } from './find-operation.ts';
import type { Job, WriteOptions } from './job.ts';
import { openJournal, situationOf } from './journal-job.ts';
import { carryOut, confirm } from './operate.ts';
import { snapshotFor } from './recheck.ts';
import { discardEmpty, ended, nothingToDo } from './recover.ts';
import type { Session } from './session.ts';

async function abandonJob(session: Session, found: Journal, options: WriteOptions): Promise<Job> {
  const { cluster } = session;
  const { journal, saved } = await openJournal(session, found);
  const situation = situationOf(
    journal,
    saved,
    await snapshotFor(cluster, journal.plan),
    journal.progress.undoReached !== undefined,
  );
  const { objects } = situation.plan;
  const labels = { ...situation.labels, ...options.labels };
  const restoring = stepToRestore(situation);
  const wanted = [
    ...stepsToAbandon(situation),
    ...(restoring ? [{ ...restoring, stage: 'prepare' as const }] : []),
  ];
  // A denial may be the very reason for abandoning, so all but Retain is left out if it would be denied.
  const trial = new Admission(cluster, situation.plan, { labels, stamp: situation.stamp });
  const steps: PlannedStep[] = [];
  for (const step of wanted)
    if (step.action === 'set-policy' || !hasErrors(await trial.ofSteps([step]))) steps.push(step);
  const restores = steps.some(({ action }) => action === 'create') ? restoring : undefined;
  const lost = restoring && !restores ? restoring : undefined;
  const notes = [
    ...(lost
      ? [
          `${spell(lost.object)} has been deleted, and cannot be created. Its manifest is ${lost.manifest} in:`,
          shell`kubectl get secret/${journal.progress.revision ?? journal.ref.name} -n ${journal.plan.namespace} -o ${'go-template={{.data.objects | base64decode}}'}`,
        ]
      : []),
    ...adviceAfterAbandoning(situation, restores && (objects[restores.manifest] as Workload)),
  ];
  const plan = { ...journal.plan, notes };
  const itinerary: Itinerary = {
    plan,
    journal: journal.ref,
    direction: 'abandon',
    fresh: false,
    steps,
    pending: steps,
    from: 'prepare',
    locks: [],
  };
  const message =
    'It can then be neither resumed nor rolled back. The application is left as it is, and every volume Retain.';
  const course = { ...itinerary, objects, recheck: () => Promise.resolve() };
  return {
    title: `Abandon: ${plan.title}`,
    itinerary,
    findings: [
      ...(await missingPermissions(cluster, permissionsFor(itinerary))),
      warning('no-way-back', spell(plan.subject), message),
    ],
    objects,
    labels,
    run: (run) => takeOver(cluster, journal, saved, course, run),
  };
}

/** Nothing in such a journal can be trusted, so its volumes are found by their stamps. */
async function abandonDamaged(
  session: Session,
  configMap: ConfigMap,
  options: WriteOptions,
): Promise<number> {
  const { cluster, terminal } = session;
  const { name, namespace } = configMap.metadata;
  const listed = await unless([403], cluster.list('PersistentVolume'));
  if (!listed)
    throw new Refusal(
      'The volumes of a damaged journal are found by listing persistentvolumes, which you may not.',
    );
  const volumes = listed.filter((volume) =>
    stampsOn(volume).some(({ journal }) => journal === `${namespace}/${name}`),
  );
  const names = volumes.map(spell).join(', ') || 'no volume';
  terminal.say(`The journal ${spell(configMap)} is damaged. It is deleted, and ${names} left Retain.`);
  if (!options.dryRun) {
    await confirm(session, 'Go ahead?', options);
    for (const volume of volumes.filter((one) => policyOf(one) !== 'Retain')) {
      const metadata = { uid: volume.metadata.uid, annotations: { [ORIGINAL_POLICY]: policyOf(volume) } };
      await cluster.patch(refOf(volume), { metadata, spec: { persistentVolumeReclaimPolicy: 'Retain' } });
    }
    await cluster.delete(configMap);
  }
  const status = options.dryRun ? 'planned' : 'abandoned';
  const next = [
    'See how things stand, and follow "Without a journal" in docs/safety.md:',
    shell`kubectl storage audit -n ${namespace ?? ''}`,
  ];
  const document = {
    context: cluster.context,
    status,
    operations: [{ namespace, journal: name, status, next }],
  };
  await terminal.result(document, (screen) => (options.dryRun ? [] : ['Abandoned.', ...screen.advice(next)]));
  return EXIT.done;
}

export async function abandon(session: Session, words: string[], options: WriteOptions): Promise<number> {
  try {
    const journal = await findOperation(session, words);
    const { state } = journal.progress;
    if (state === 'abandoned')
      return await carryOut(session, [nothingToDo(journal, ended(journal))], options);
    if (state === 'completed' || state === 'rolled-back')
      throw new Refusal(`${ended(journal).join(' ')} It holds nothing.`, [
        'To remove its record:',
        `${journalCommand('status', journal.ref)} --prune`,
      ]);
    if (await isEmpty(session.cluster, journal)) return await discardEmpty(session, journal, options);
    return await carryOut(session, [await abandonJob(session, journal, options)], options);
  } catch (error) {
    if (!(error instanceof Damaged)) throw error;
    return abandonDamaged(session, error.configMap, options);
  }
}
