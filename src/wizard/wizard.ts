import { readInventory } from '../audit/inventory.ts';
import { readAuditIndex } from '../audit/read.ts';
import type { Session } from '../cli/base.ts';
import type { WriteOptions } from '../cli/flags.ts';
import type { Cluster } from '../kube/client/cluster.ts';
import { isParked } from '../kube/objects/pods.ts';
import { EXIT, Interrupted, UsageError } from '../messages/errors.ts';
import { shell } from '../messages/shell.ts';
import type { MigratePreset } from '../operations/migrate/command.ts';
import { groupBy } from '../plumbing/lists.ts';
import { resume } from '../recovery/resume.ts';
import { rollback } from '../recovery/rollback.ts';
import { candidatesIn, migrationTask } from './migrate-task.ts';
import { otherTask } from './other-tasks.ts';
import {
  askAboutUnfinished,
  askDeployment,
  askNamespace,
  showPlace,
  showPromise,
} from './questions/start.ts';
import type { Place, Task } from './task.ts';

export interface WizardOptions extends MigratePreset {
  write: WriteOptions;
  /** The flags that were given, as `--flag` or `--flag=value`. */
  flags: string[];
}

/** The namespace may change, and each printed command gets the flags that chose the cluster anyway. */
const PLACE_FLAG = /^--(namespace|kubeconfig|context|cluster|user|as|as-group)=/;
const WRITE_FLAG = /^--(yes|dry-run|timeout)(=|$)/;

async function unfinishedTask({ session, storage, write }: Place): Promise<Task | undefined> {
  for (const operation of storage.operations.filter(({ status }) => status === 'stopped')) {
    const verb = await askAboutUnfinished(operation);
    const { subject } = operation;
    if (verb)
      return { words: [verb, subject], run: () => ({ resume, rollback })[verb](session, [subject], write) };
  }
  return undefined;
}

async function deploymentsElsewhere(cluster: Cluster): Promise<Map<string, number> | undefined> {
  const { Deployment: deployments } = (await readInventory(cluster, undefined, ['Deployment'])).objects;
  if (!deployments) return undefined;
  const groups = groupBy(deployments, ({ metadata: { namespace = '' }, spec }) =>
    namespace === cluster.namespace || isParked(spec.template.spec) ? [] : [namespace],
  );
  return new Map([...groups].map(([namespace, { length }]) => [namespace, length]));
}

function whyNoCandidates({ storage: { unreadable, namespace, objects } }: Place): string {
  if (objects.Namespace?.every(({ metadata }) => metadata.name !== namespace))
    return `There is no namespace ${namespace}.`;
  return unreadable.includes('Deployment') || unreadable.includes('PersistentVolumeClaim')
    ? `You may not list Deployments and claims in ${namespace}.`
    : `No Deployment in ${namespace} has a claim, so there is nothing to migrate here.`;
}

async function taskIn(place: Place, preset: MigratePreset): Promise<Task | { namespace: string }> {
  const { cluster, terminal } = place.session;
  const unfinished = await unfinishedTask(place);
  if (unfinished) return unfinished;
  const candidates = candidatesIn(place.storage);
  if (candidates.length === 0) terminal.say(whyNoCandidates(place));
  const answer = candidates.length > 0 ? await askDeployment(candidates) : 'namespace';
  if (typeof answer === 'object') return migrationTask(place, answer.name, preset);
  const next =
    answer === 'namespace'
      ? await askNamespace(await deploymentsElsewhere(cluster), cluster.namespace)
      : answer;
  return next === 'chores' ? otherTask(place) : next;
}

/** It is told after the run, where the plan cannot push it off the screen, and after a No too. */
async function runAndTeach({ terminal, cluster }: Session, task: Task, flags: string[]): Promise<number> {
  const [verb] = task.words;
  const kept = flags.filter((flag) =>
    verb === 'migrate' ? !PLACE_FLAG.test(flag) : verb !== 'audit' && WRITE_FLAG.test(flag),
  );
  const teach = (): void =>
    terminal.err.print(
      terminal.err.advice([
        'The same without the questions:',
        shell`kubectl storage ${[...task.words, ...kept]} -n ${cluster.namespace}`,
      ]),
    );
  try {
    const status = await task.run();
    if (status === EXIT.done || status === EXIT.refused) teach();
    return status;
  } catch (error) {
    if (!(error instanceof Interrupted)) teach();
    throw error;
  }
}

/** Collects the options of a command, and then does just what that command does. */
export async function wizard(start: Session, { write, flags, ...preset }: WizardOptions): Promise<number> {
  if (!start.terminal.canAsk) {
    throw new UsageError('The wizard needs a terminal to ask on.', [
      'To see what there is to do, with the command for each:',
      'kubectl storage audit',
    ]);
  }
  for (let session = start; ;) {
    const { cluster } = session;
    showPlace(cluster.context, cluster.namespace);
    if (session === start && !write.yes) showPromise();
    const next = await taskIn(
      { session, storage: await readAuditIndex(cluster, cluster.namespace), write },
      preset,
    );
    if ('run' in next) return runAndTeach(session, next, flags);
    session = { ...session, cluster: cluster.in(next.namespace) };
  }
}
