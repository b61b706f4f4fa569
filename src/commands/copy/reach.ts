import type { Session } from '../../cli/base.ts';
import type { WriteOptions } from '../../cli/flags.ts';
import { journalCommand } from '../../engine/plan/advice.ts';
import { startingSteps } from '../../engine/plan/outcome.ts';
import type { PlannedStep } from '../../engine/plan/plan.ts';
import type { RunPlan } from '../../engine/run-plan.ts';
import type { Elsewhere } from '../../engine/runner.ts';
import { whoAmI } from '../../kube/client/access.ts';
import { Cluster } from '../../kube/client/cluster.ts';
import { type Permission, refOf, kindName } from '../../kube/objects/kinds.ts';
import type { KubeObject } from '../../kube/objects/types.ts';
import { Failure, Interrupted } from '../../lib/errors.ts';
import { error, info, warning, type Finding, bySeverity, hasErrors } from '../../lib/findings.ts';
import { canonical } from '../../lib/json.ts';
import { distinctBy } from '../../lib/lists.ts';
import { shell, inContext } from '../../lib/shell.ts';
import { missingPermissions } from '../../planning/preflight/permissions.ts';
import { ServerDryRun } from '../../planning/preflight/server-dry-run.ts';
import type { PreparedOperation } from '../../planning/prepared-operation.ts';
import { permitOf } from '../../steps/copy-to/drop-permit.ts';
import { definitionOf } from '../../steps/index.ts';
import { nothingRunsOnCopy, hasEndedThere } from './named.ts';
import { destinationsIn, permitFor, isPermitted, grant } from './permit.ts';
import { type CopyRequest, isFar, placeOf, copyRequest } from './request.ts';
import { atDestination, identify } from './there.ts';

/** The operation, with more findings, and a run that has what `elsewhere` gives. */
export function amended(
  operation: PreparedOperation,
  findings: Finding[],
  elsewhere: Elsewhere = {},
): PreparedOperation {
  const { runPlan, run } = operation;
  const { leftOut = [] } = elsewhere;
  const merged = (given: Elsewhere = {}): Elsewhere => ({
    ...given,
    ...elsewhere,
    leftOut: [...(given.leftOut ?? []), ...leftOut],
  });
  return {
    ...operation,
    findings: bySeverity(distinctBy([...operation.findings, ...findings], canonical)),
    runPlan: { ...runPlan, pending: runPlan.pending.filter((step) => !leftOut.includes(step)) },
    run: run && ((options) => run({ ...options, elsewhere: merged(options.elsewhere) })),
  };
}

function permissionsAtDestination({ fresh, plan, pending }: RunPlan): Permission[] {
  return (fresh ? [...plan.steps, ...plan.undo] : pending).flatMap((step) => {
    const { writes = [], reads = [] } = definitionOf(step).atDestination?.(step) ?? {};
    const needed = writes.flatMap((write): Permission[] => [
      { ...write, name: undefined },
      { ...write, name: undefined, verb: 'get' },
    ]);
    return [...needed, ...reads];
  });
}

/** Has the API server try the objects that the steps create by themselves. */
function admissionOf(
  cluster: Cluster,
  { runPlan, labels }: PreparedOperation,
  objects: (KubeObject | undefined)[],
): Promise<Finding[]> {
  const manifests = objects.filter((object) => object !== undefined);
  const plan = {
    ...runPlan.plan,
    namespace: cluster.namespace,
    objects: Object.fromEntries(manifests.entries()),
  };
  const steps = manifests.map((object, index): PlannedStep => ({
    action: 'create',
    stage: 'prepare',
    object: refOf(object),
    manifest: String(index),
    // A killed run may have left its permit.
    replaces: object.kind === 'Secret',
  }));
  return new ServerDryRun(cluster, plan, { labels, createsCopyPods: true }).ofSteps(steps);
}

async function checkFresh(
  session: Session,
  there: Cluster,
  operation: PreparedOperation,
  request: CopyRequest,
): Promise<Finding[]> {
  const { runPlan, objects } = operation;
  const senders = runPlan.steps.flatMap((step) => ('source' in step && step.source.sender?.manifest) || []);
  const made = destinationsIn(runPlan.steps).flatMap(({ claim, manifests }) => [
    manifests.temporary,
    manifests.copy,
    ...(claim.uid ? [] : [manifests.claim]),
  ]);
  const [here, far] = await Promise.all([
    admissionOf(
      session.cluster.in(runPlan.plan.namespace),
      operation,
      senders.map((key) => objects[key]),
    ),
    admissionOf(there, operation, [...made.map((key) => objects[key]), permitFor(operation)]),
  ]);
  return [
    ...here,
    ...distinctBy(far, ({ message }) => message).map((found) => atDestination(request, found)),
  ];
}

async function nameClusters({ cluster }: Session, there: Cluster): Promise<Finding> {
  const message = `The data goes from context ${cluster.context} (${cluster.server}) through this machine to context ${there.context} (${there.server}), where you are ${await whoAmI(there)}.`;
  return info('other-cluster', '', message);
}

async function connectToDestination(
  { cluster, terminal, connectTo }: Session,
  { plan, fresh }: RunPlan,
  request: CopyRequest,
  options: WriteOptions,
): Promise<Cluster> {
  const namespace = request.toNamespace ?? plan.namespace;
  if (request.toContext === undefined) return cluster.in(namespace);
  const context = options.toContext ?? request.toContext;
  if (!options.typed) terminal.say(`The copy goes to another cluster. Looking for it in context ${context}.`);
  const other = await connectTo(context);
  const isSame = fresh || [other.server, await identify(other)].includes(request.toCluster ?? '');
  if (!isSame) throw new Failure(`Context ${context} is not the cluster in which the copy was begun.`);
  return other.in(namespace);
}

/** A run that cannot reach the destination goes on only to start the application again, or to give up. */
function outOfReach(
  operation: PreparedOperation,
  request: CopyRequest,
  far: PlannedStep[],
  why: string,
): PreparedOperation {
  const { direction, pending, journal, plan } = operation.runPlan;
  const object = kindName(plan.subject);
  if (direction !== 'abandon' && (direction !== 'rollback' || startingSteps(pending).length === 0)) {
    const fix = [
      ...(request.toContext === undefined
        ? []
        : ['If your context for that cluster has another name, pass --to-context.']),
      ...(direction === 'forward'
        ? ['To give the copy up, and start what it has stopped:', journalCommand('rollback', journal)]
        : []),
      'To give it up, and leave the destination as it is:',
      journalCommand('abandon', journal),
    ];
    return amended(operation, [error('out-of-reach', object, why, fix)]);
  }
  const namespace = request.toNamespace ?? plan.namespace;
  const removals = destinationsIn(far).flatMap((at) => [
    shell`kubectl delete ${[at.pod, permitOf(at)].map(kindName)} --ignore-not-found -n ${namespace}`,
    shell`kubectl storage cleanup ${kindName(at.temporary)} -n ${namespace}`,
  ]);
  const fix = [
    'To remove what the copy has left there, once you can:',
    ...removals.map((line) => inContext(request.toContext, line)),
    ...destinationsIn(far).flatMap(({ claim }) =>
      claim.uid
        ? `If ${kindName(claim)} is Lost there, delete it and create it again. It held no files.`
        : [],
    ),
  ];
  return amended(
    operation,
    [warning('out-of-reach', object, `${why} So the destination is left as it is.`, fix)],
    { leftOut: far },
  );
}

async function reach(
  session: Session,
  operation: PreparedOperation,
  request: CopyRequest,
  options: WriteOptions,
  far: PlannedStep[],
): Promise<PreparedOperation> {
  const { runPlan } = operation;
  const there = await connectToDestination(session, runPlan, request, options);
  const permit = permitFor(operation);
  const running = await nothingRunsOnCopy(there, runPlan, request);
  if (running.length > 0) return amended(operation, running);
  if (isFar(request) && !runPlan.fresh && !(await isPermitted(there, permit))) {
    const isOver =
      (runPlan.direction !== 'forward' || runPlan.from === 'cleanup') &&
      (await hasEndedThere(there, runPlan));
    if (isOver) return amended(operation, [], { leftOut: far });
    throw new Failure(
      `The journal does not match what the first run left${placeOf(request)}. One of the two has been edited or deleted.`,
    );
  }
  const findings = (await missingPermissions(there, permissionsAtDestination(runPlan))).map((found) =>
    atDestination(request, found),
  );
  if (request.toContext !== undefined) findings.push(await nameClusters(session, there));
  if (runPlan.fresh && options.dryRun !== 'client' && !hasErrors([...operation.findings, ...findings]))
    findings.push(...(await checkFresh(session, there, operation, request)));
  const { run, ...rest } = amended(operation, findings, isFar(request) ? { cluster: there } : {});
  if (!run || !runPlan.fresh || !permit) return { ...rest, run };
  return {
    ...rest,
    async run(given) {
      // Someone else may have begun this copy since the plan was made. This run is then refused, and theirs needs its permit.
      if (!(await session.cluster.get(runPlan.journal))) await grant(there, permit);
      return run(given);
    },
  };
}

/** Checks the destination's side of a run, and connects the run to it. */
export async function reachDestination(
  session: Session,
  operation: PreparedOperation,
  options: WriteOptions,
): Promise<PreparedOperation> {
  const { plan, steps, fresh } = operation.runPlan;
  const request = copyRequest.parse(plan.request);
  const far = steps.filter((step) => 'atDestination' in definitionOf(step));
  try {
    return await reach(session, operation, request, options, far);
  } catch (thrown) {
    if (fresh || !isFar(request) || !(thrown instanceof Failure) || thrown instanceof Interrupted)
      throw thrown;
    return outOfReach(operation, request, far, thrown.message);
  }
}
