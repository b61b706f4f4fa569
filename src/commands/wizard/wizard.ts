import { readLeanState } from '../../workflow/inventory/lean-state.ts';
import { readInventory } from '../../workflow/inventory/read.ts';
import type { Session } from '../../cli/base.ts';
import type { WriteOptions } from '../../cli/flags.ts';
import type { Cluster } from '../../kube/client/cluster.ts';
import { isParked } from '../../kube/objects/pods.ts';
import { EXIT, Interrupted, UsageError } from '../../lib/errors.ts';
import { shell } from '../../lib/shell.ts';
import type { MigratePreset } from '../migrate/command.ts';
import { groupBy } from '../../lib/lists.ts';
import { resume } from '../resume/command.ts';
import { rollback } from '../rollback/command.ts';
import { candidatesIn, migrationTask } from './migrate-task.ts';
import { otherTask } from './other-tasks.ts';
import { askToConfirm } from './questions/escape.ts';
import { GoBack, leaveOnScreen, once, tell, withWayBack } from './questions/history.ts';
import {
  askAboutUnfinished,
  askDeployment,
  askNamespace,
  showContext,
  showSafetyNote,
  type Exit,
} from './questions/start.ts';
import type { WizardContext, Task } from './task.ts';

interface WizardOptions extends MigratePreset {
  write: WriteOptions;
  /** The flags that were given, as `--flag` or `--flag=value`. */
  flags: string[];
}

/** Left out of the printed command: the wizard may change the namespace, and connection flags are added on printing. */
const CONNECTION_FLAG = /^--(namespace|kubeconfig|context|cluster|user|as|as-group)=/;
const WRITE_FLAG = /^--(yes|dry-run|timeout)(=|$)/;

async function unfinishedTask({ session, storage, write }: WizardContext): Promise<Task | undefined> {
  for (const operation of storage.operations.filter(({ status }) => status === 'stopped')) {
    const verb = await askAboutUnfinished(operation);
    const { name } = operation;
    if (verb) return { words: [verb, name], run: () => ({ resume, rollback })[verb](session, [name], write) };
  }
  return undefined;
}

async function deploymentsElsewhere(cluster: Cluster): Promise<Map<string, number> | undefined> {
  const { Deployment: deployments } = (await readLeanState(cluster, undefined, ['Deployment'])).objects;
  if (!deployments) return undefined;
  const groups = groupBy(deployments, ({ metadata: { namespace = '' }, spec }) =>
    namespace === cluster.namespace || isParked(spec.template.spec) ? [] : [namespace],
  );
  return new Map([...groups].map(([namespace, { length }]) => [namespace, length]));
}

/** Only someone who typed `migrate` misses the Deployments. Anyone else may have come for another task. */
function whyNoCandidates({ session, storage }: WizardContext, hasStorage: boolean): string | undefined {
  const { unreadable, namespace, objects } = storage;
  if (objects.Namespace?.every(({ metadata }) => metadata.name !== namespace))
    return `There is no namespace ${namespace}.`;
  if (unreadable.includes('Deployment') || unreadable.includes('PersistentVolumeClaim'))
    return `You may not list Deployments and claims in ${namespace}.`;
  if (session.commandLine[0] === 'migrate')
    return `No Deployment in ${namespace} has a claim, so there is none to migrate here.`;
  return hasStorage ? undefined : `There are no claims in ${namespace}.`;
}

async function taskIn(context: WizardContext, preset: MigratePreset): Promise<Task | { namespace: string }> {
  const { cluster, terminal } = context.session;
  const unfinished = await unfinishedTask(context);
  if (unfinished) return unfinished;
  const candidates = candidatesIn(context.storage);
  const hasStorage = context.storage.usages.size + context.storage.unboundVolumes.length > 0;
  const why = candidates.length === 0 && whyNoCandidates(context, hasStorage);
  if (why) await tell(terminal.err.paragraph(why));
  const exit: Exit = hasStorage ? 'other-task' : 'namespace';
  const answer = candidates.length > 0 ? await askDeployment(candidates) : exit;
  if (typeof answer === 'object') return migrationTask(context, answer.name, preset);
  let next: Exit | Task | { namespace: string } = answer;
  while (typeof next === 'string')
    next =
      next === 'other-task'
        ? await otherTask(context)
        : await askNamespace(await once(() => deploymentsElsewhere(cluster)), cluster.namespace);
  return next;
}

/** Prints the equivalent command after the run, so that the plan cannot push it off the screen; also after a No. */
async function runAndShowCommand(
  { terminal, cluster }: Session,
  task: Task,
  flags: string[],
): Promise<number> {
  leaveOnScreen();
  const { words, usesPreset, passedOn = [] } = task;
  const writes = !['audit', 'df'].includes(words[0] ?? '');
  const kept = flags.filter((flag) =>
    usesPreset ? !CONNECTION_FLAG.test(flag) : writes && WRITE_FLAG.test(flag),
  );
  const where = words.includes('-A') ? [] : ['-n', cluster.namespace];
  const showCommand = (): void =>
    terminal.err.print(
      terminal.err.advice([
        'The same without the questions:',
        shell`kubectl storage ${[...words, ...kept, ...where, ...(passedOn.length > 0 ? ['--', ...passedOn] : [])]}`,
      ]),
    );
  try {
    const status = await task.run();
    if (status === EXIT.done || status === EXIT.refused) showCommand();
    return status;
  } catch (error) {
    if (!(error instanceof Interrupted || error instanceof GoBack)) showCommand();
    throw error;
  }
}

/** Collects the options of a command, and then does just what that command does. */
export async function wizard(start: Session, { write, flags, ...preset }: WizardOptions): Promise<number> {
  if (!start.terminal.canAsk) {
    throw new UsageError('The wizard needs a terminal to ask on.', [
      'To see what there is to do, with the command for each:',
      shell`kubectl storage audit`,
    ]);
  }
  const first: Session = { ...start, askToConfirm };
  return withWayBack(async () => {
    for (let session = first; ;) {
      const { cluster } = session;
      await showContext(cluster.context, cluster.namespace);
      if (session === first && !write.yes) await showSafetyNote();
      const storage = await once(() => readInventory(cluster, cluster.namespace));
      const next = await taskIn({ session, storage, write }, preset);
      if ('run' in next) return runAndShowCommand(session, next, flags);
      session = { ...session, cluster: cluster.in(next.namespace) };
    }
  });
}
