import pLimit from 'p-limit';
import type { Session } from '../cli/base.ts';
import type { WriteOptions } from '../cli/flags.ts';
import { begin } from '../engine/engine.ts';
import { isEmpty, listJournals, parseJournal, sequenceOf, type Journal } from '../engine/journal/read.ts';
import { adviceToGoOn } from '../engine/journal/summary.ts';
import { manifestsCreated } from '../engine/plan/objects.ts';
import type { Direction } from '../engine/plan/plan.ts';
import { type Request, isSameRequest, maxDowntimeOf } from '../engine/plan/request.ts';
import { directionOf, firstRun, runOf } from '../engine/run-plan.ts';
import { mayDoAnything } from '../kube/client/access.ts';
import { ignoreStatus } from '../kube/client/api-error.ts';
import { allObjects, type ClusterState, METADATA_KINDS } from '../kube/objects/cluster-state.ts';
import { kindName, ref, refKey } from '../kube/objects/kinds.ts';
import type { Claim, ConfigMap } from '../kube/objects/types.ts';
import { bySeverity, error, hasErrors } from '../lib/findings.ts';
import { distinctBy } from '../lib/lists.ts';
import type { PlanInputs } from '../planning/planner.ts';
import { checkNewPlan } from '../planning/preflight/new-plan.ts';
import { readOtherPods } from '../planning/preflight/other-pods.ts';
import { readClusterState } from '../planning/preflight/read-state.ts';
import { readWhole } from '../planning/preflight/read-whole.ts';
import { recheckWith } from '../planning/preflight/recheck.ts';
import { titleOf, type PreparedOperation } from '../planning/prepared-operation.ts';
import { openJournal, discard } from '../recovery/open-journal.ts';
import { prepareRecovery } from '../recovery/prepare.ts';
import { isJournalOf, journalPrefix, splitJournal, stampsOn } from '../storage/stamp.ts';
import type { OperationDefinition } from './operation.ts';
import { checkEmptyPlan } from './outcome-checks.ts';

/** Kept low, because the server dry run of each plan sends several requests at once. */
const PLANS_AT_ONCE = 8;

async function refuseUnfinished(
  session: Session,
  found: Journal,
  direction: Direction,
): Promise<PreparedOperation> {
  const { journal } = await openJournal(session, found);
  const { plan, ref } = journal;
  const message = `Its ${direction === 'rollback' ? 'rollback' : `${plan.request.command}, with other options,`} is not finished.`;
  const findings = [error('operation-unfinished', kindName(plan.subject), message, adviceToGoOn(journal))];
  return { title: titleOf(plan, direction), runPlan: runOf(plan, ref, direction, []), findings, objects: {} };
}

/** Plans the requests of one namespace from one read of the cluster. */
class Batch {
  private readonly plannedClaims: Claim[] = [];
  private readonly created = new Set<string>();
  private readonly journalNames: string[];

  constructor(
    private readonly session: Session,
    private readonly definition: OperationDefinition,
    private readonly state: ClusterState,
    private readonly journals: ConfigMap[],
    private readonly options: WriteOptions,
    private readonly inputs: PlanInputs,
  ) {
    // Never reuse the name of a pruned journal, since a command that we printed earlier may still name it. Stamps keep
    // those names.
    const stamped = allObjects(state)
      .flatMap(stampsOn)
      .map(({ journal }) => splitJournal(journal))
      .filter(({ namespace }) => namespace === state.namespace);
    this.journalNames = [...journals.map(({ metadata }) => metadata), ...stamped].map(({ name }) => name);
  }

  async prepare(request: Request): Promise<PreparedOperation> {
    const operation = await this.freshOrUnfinished(request);
    return {
      ...operation,
      overview: this.definition.overview?.(this.state, request, operation.runPlan.plan),
    };
  }

  private async freshOrUnfinished(request: Request): Promise<PreparedOperation> {
    const { cluster } = this.session;
    const subject = this.definition.subject(request, this.state.namespace);
    const prefix = journalPrefix(subject);
    const isOwn = (name: string): boolean => isJournalOf(name, subject);
    const latest = this.journals.findLast(({ metadata }) => isOwn(metadata.name));
    const journal = latest && parseJournal(latest);
    const sequence = Math.max(0, ...this.journalNames.filter(isOwn).map(sequenceOf)) + 1;
    this.journalNames.push(prefix + sequence);
    if (journal?.progress.state !== 'open') return this.fresh(request, prefix + sequence);
    if (await isEmpty(cluster, journal))
      return this.fresh(request, journal.ref.name, () => discard(this.session, journal));
    const direction = journal.progress.undoReached ? 'rollback' : directionOf(journal.progress);
    if (direction === 'rollback' || !isSameRequest(journal.plan.request, request))
      return refuseUnfinished(this.session, journal, direction);
    // Unlike `resume`, a repeated command has only the limit that it names itself.
    const limit = { maxDowntimeMs: maxDowntimeOf(request) };
    const { run, ...rest } = await prepareRecovery(this.session, this.definition, journal, direction, {
      ...this.options,
      ...limit,
    });
    return { ...rest, run: run && ((options) => run({ ...options, ...limit })) };
  }

  private async fresh(
    request: Request,
    journalName: string,
    discardEmptyJournal?: () => Promise<void>,
  ): Promise<PreparedOperation> {
    const { cluster } = this.session;
    const plan = this.definition.plan(this.state, request, {
      ...this.inputs,
      plannedClaims: [...this.plannedClaims],
    });
    const runPlan = firstRun(plan, ref('ConfigMap', journalName, plan.namespace));
    const { steps } = runPlan;
    for (const object of manifestsCreated(steps, plan.objects)) {
      const name = kindName(object);
      // The first operation creates such an object, and the next is planned again and finds it there.
      const canBeShared = [...METADATA_KINDS, 'Service'].includes(object.kind);
      if (this.created.has(name) && !canBeShared)
        plan.findings.push(
          error('name-taken', name, 'Another of these operations creates it too.', 'Run them one by one.'),
        );
      this.created.add(name);
      if (object.kind === 'PersistentVolumeClaim') this.plannedClaims.push(object as Claim);
    }
    const found = await checkNewPlan(cluster, this.state, plan, runPlan, this.options);
    if (plan.steps.length === 0 && !hasErrors(found))
      found.push(...(await checkEmptyPlan(cluster, this.definition, this.state, plan)));
    const findings = bySeverity(found);
    const run: PreparedOperation['run'] = async (options) => {
      await discardEmptyJournal?.();
      const input = { ...runPlan, objects: plan.objects, recheck: recheckWith(options.labels, false) };
      return begin(cluster, { ...plan, findings }, input, options);
    };
    const operation = {
      title: plan.title,
      runPlan,
      findings,
      objects: plan.objects,
      labels: this.options.labels,
      run: steps.length > 0 ? run : undefined,
    };
    return this.definition.reach?.(this.session, operation, this.options) ?? operation;
  }
}

/** For each request: a new plan, or the rest of the unfinished operation that the same request began. */
export async function prepareOperations<R extends Request>(
  session: Session,
  definition: OperationDefinition<R>,
  namespace: string,
  requests: NoInfer<R>[],
  options: WriteOptions,
  inputs: PlanInputs = {},
): Promise<PreparedOperation[]> {
  const { cluster } = session;
  const { placesPods, readsStats } = definition;
  const kinds = [...new Set(requests.flatMap((request) => definition.kinds(request)))];
  const targets = requests.flatMap((request) => definition.targets(request, namespace));
  const allVolumes = requests.some((request) => definition.readsAllVolumes?.(request));
  const readsOtherVolumes = kinds.includes('Pod') && !definition.traits.leavesPodsAlone;
  const named = requests.flatMap((request) => definition.readsWhole?.(request, inputs, namespace) ?? []);
  // Sent first and alone, so that later requests reuse its connection, and a bad login fails only once.
  await mayDoAnything(cluster);
  const [state, whole, journals] = await Promise.all([
    readClusterState(cluster, {
      namespace,
      kinds,
      targets,
      placesPods,
      readsStats,
      allVolumes,
      readsOtherVolumes,
    }),
    readWhole(cluster, distinctBy(named, refKey)),
    ignoreStatus([403], listJournals(cluster, namespace)),
  ]);
  if (requests.some((request) => definition.relocatesPods?.(request)))
    state.otherPods = await readOtherPods(cluster, namespace);
  const others = new Set(
    requests.flatMap((request) => definition.otherNamespaces?.(state, request, inputs) ?? []),
  );
  const otherNamespaces = await pLimit(1).map(others, (other) =>
    readClusterState(cluster, {
      namespace: other,
      kinds: ['CronJob', 'DaemonSet'],
      targets: [],
      allVolumes: true,
    }),
  );
  const batch = new Batch(
    session,
    definition,
    { ...state, whole, otherNamespaces },
    journals ?? [],
    options,
    inputs,
  );
  return pLimit(PLANS_AT_ONCE).map(requests, (request) => batch.prepare(request));
}
