import { mayDoAnything } from '../cluster/access.ts';
import { unless } from '../cluster/api-error.ts';
import type { Cluster } from '../cluster/cluster.ts';
import { takeSnapshot } from '../cluster/snapshot.ts';
import { Admission } from '../engine/admission.ts';
import { begin } from '../engine/engine.ts';
import { journalFits } from '../engine/journal-objects.ts';
import { isEmpty, listJournals, parseJournal, sequenceOf } from '../engine/journal.ts';
import { permissionsFor, type Itinerary } from '../engine/outline.ts';
import { missingPermissions, permissionToRead } from '../engine/permissions.ts';
import { rivalOperations } from '../engine/rivals.ts';
import { directionOf, stepsOf } from '../engine/route.ts';
import { bySeverity, error, hasErrors, warning, type Finding } from '../model/findings.ts';
import { sameJson } from '../model/json.ts';
import { KINDS, ref, spell, type Kind } from '../model/kinds.ts';
import type { Claim, ConfigMap } from '../model/objects.ts';
import { waysOn } from '../model/operation.ts';
import type { Permission, Plan } from '../model/plan.ts';
import type { Snapshot } from '../model/snapshot.ts';
import { isJournalOf, journalPrefix } from '../model/stamp.ts';
import { plannerFor, type PlanInputs } from '../plans/index.ts';
import type { Request } from '../model/request.ts';
import { evidenceAgainst } from './evidence.ts';
import type { Job, WriteOptions } from './job.ts';
import { discard, journalJob } from './journal-job.ts';
import { recheckWith } from './recheck.ts';
import type { Session } from './session.ts';

/** Without these a plan could be wrong. Without any other kind it is only less well checked. */
const ESSENTIAL: Kind[] = [
  'PersistentVolumeClaim',
  'PersistentVolume',
  'Deployment',
  'StatefulSet',
  'Pod',
  'Service',
  'Node',
];

function gaps({ unreadable, namespace }: Snapshot): { needed: Permission[]; findings: Finding[] } {
  const needed = unreadable
    .filter((kind) => ESSENTIAL.includes(kind))
    .map((kind) => permissionToRead(kind, namespace));
  const unchecked = unreadable.filter((kind) => !ESSENTIAL.includes(kind)).map((kind) => KINDS[kind].plural);
  const message = `You may not read ${unchecked.sort().join(', ')}, so the checks that need them were not made.`;
  return { needed, findings: unchecked.length > 0 ? [warning('checks-incomplete', '', message)] : [] };
}

async function checked(
  cluster: Cluster,
  snapshot: Snapshot,
  plan: Plan,
  itinerary: Itinerary,
  options: WriteOptions,
): Promise<Finding[]> {
  const { needed, findings: incomplete } = gaps(snapshot);
  const hasWork = plan.steps.length > 0;
  const [denied, rivals] = await Promise.all([
    missingPermissions(cluster, [...needed, ...(hasWork ? permissionsFor(itinerary) : [])], plan),
    rivalOperations(cluster, plan.steps),
  ]);
  const findings = [
    ...plan.findings,
    ...denied,
    ...rivals,
    ...incomplete,
    ...(hasWork ? journalFits(plan) : []),
  ];
  // After an error the server would mostly repeat it in its own words.
  if (hasErrors(findings)) return bySeverity(findings);
  if (!hasWork) return bySeverity([...findings, ...(await evidenceAgainst(cluster, snapshot, plan))]);
  const admission = new Admission(cluster, plan, options);
  const rejected =
    options.dryRun === 'client'
      ? []
      : [admission.ofJournal(itinerary.journal), admission.ofSteps(itinerary.steps)];
  return bySeverity([...findings, ...(await Promise.all(rejected)).flat()]);
}

/** Plans the requests of one namespace from one snapshot. */
class NamespacePlanner {
  private readonly plannedClaims: Claim[] = [];
  private readonly created = new Set<string>();
  private readonly journalNames: string[];

  constructor(
    private readonly session: Session,
    private readonly snapshot: Snapshot,
    private readonly journals: ConfigMap[],
    private readonly options: WriteOptions,
    private readonly inputs: PlanInputs,
  ) {
    this.journalNames = journals.map(({ metadata }) => metadata.name);
  }

  async jobFor(request: Request): Promise<Job> {
    const { cluster } = this.session;
    const subject = plannerFor(request).subject(request, this.snapshot.namespace);
    const prefix = journalPrefix(subject);
    const isOwn = (name: string): boolean => isJournalOf(name, subject);
    const latest = this.journals.findLast(({ metadata }) => isOwn(metadata.name));
    const journal = latest && parseJournal(latest);
    const sequence = Math.max(0, ...this.journalNames.filter(isOwn).map(sequenceOf)) + 1;
    this.journalNames.push(prefix + sequence);
    if (journal?.progress.state !== 'open') return this.fresh(request, prefix + sequence);
    if (await isEmpty(cluster, journal))
      return this.fresh(request, journal.ref.name, () => discard(this.session, journal));
    const direction = directionOf(journal.progress);
    const job = await journalJob(this.session, journal, direction, this.options);
    if (direction !== 'back' && sameJson(journal.plan.request, request)) return job;
    const message = `Its ${direction === 'back' ? 'rollback' : `${journal.plan.request.command}, with other options,`} is not finished.`;
    const fix = waysOn(journal.plan, direction === 'back');
    return { ...job, findings: [error('operation-unfinished', spell(journal.plan.subject), message, fix)] };
  }

  private async fresh(request: Request, journalName: string, clearAway?: () => Promise<void>): Promise<Job> {
    const { cluster } = this.session;
    const plan = plannerFor(request).plan(this.snapshot, request, {
      ...this.inputs,
      plannedClaims: [...this.plannedClaims],
    });
    const steps = stepsOf(plan, 'forward');
    const made = steps.flatMap((step) =>
      step.action === 'create' ? (plan.objects[step.manifest] ?? []) : [],
    );
    for (const object of made) {
      const name = spell(object);
      if (this.created.has(name))
        plan.findings.push(
          error('name-taken', name, 'Another of these operations creates it too.', 'Run them one by one.'),
        );
      this.created.add(name);
      if (object.kind === 'PersistentVolumeClaim') this.plannedClaims.push(object as Claim);
    }
    const itinerary: Itinerary = {
      plan,
      journal: ref('ConfigMap', journalName, plan.namespace),
      direction: 'forward',
      fresh: true,
      steps,
      pending: steps,
      from: 'prepare',
      locks: plan.locks,
    };
    const findings = await checked(cluster, this.snapshot, plan, itinerary, this.options);
    const run: Job['run'] = async (options) => {
      await clearAway?.();
      const course = { ...itinerary, objects: plan.objects, recheck: recheckWith(options.labels, false) };
      return begin(cluster, { ...plan, findings }, journalName, course, options);
    };
    return {
      title: plan.title,
      itinerary,
      findings,
      objects: plan.objects,
      labels: this.options.labels,
      run: steps.length > 0 ? run : undefined,
    };
  }
}

/** A job for each request: a new plan, or the rest of the same request's unfinished operation. */
export async function jobsFor(
  session: Session,
  namespace: string,
  requests: Request[],
  options: WriteOptions,
  inputs: PlanInputs = {},
): Promise<Job[]> {
  const { cluster } = session;
  const kinds = [...new Set(requests.flatMap((request) => plannerFor(request).kinds(request)))];
  const targets = requests.flatMap((request) => plannerFor(request).targets(request, namespace));
  // Alone, so that the requests that follow can reuse its connection, and a bad login fails once.
  await mayDoAnything(cluster);
  const [snapshot, journals] = await Promise.all([
    takeSnapshot(cluster, { namespace, kinds, targets }),
    unless([403], listJournals(cluster, namespace)),
  ]);
  const planner = new NamespacePlanner(session, snapshot, journals ?? [], options, inputs);
  return Promise.all(requests.map((request) => planner.jobFor(request)));
}
