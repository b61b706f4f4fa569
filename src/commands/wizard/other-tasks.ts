import { type ClaimUsage, originOf } from '../../workflow/inventory/inventory.ts';
import { releasedVolumes, sizeOf } from '../audit/checks/idle.ts';
import { audit } from '../audit/command.ts';
import { df } from '../df/command.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import { templateClaims } from '../../kube/objects/volumes.ts';
import { cleanup } from '../cleanup/cleanup.ts';
import { leftoversIn } from '../cleanup/leftovers.ts';
import { sightOf } from '../cleanup/survey.ts';
import { rebind } from '../rebind/command.ts';
import { rename } from '../rename/command.ts';
import { resize } from '../resize/command.ts';
import { retain } from '../retain/command.ts';
import { count } from '../../cli/views/text.ts';
import { boundClaims, claimNames } from './claims.ts';
import { classesToLeave, moveClassTask, moveTask, provisioningClasses } from './move-tasks.ts';
import {
  askClaim,
  askClaimName,
  askLargerSize,
  askOtherTask,
  askVolume,
  type OtherTask,
} from './questions/other-tasks.ts';
import { askWhichOf } from './questions/scope.ts';
import { claimsToSnapshot, restoreTask, snapshotsIn, snapshotTask } from './snapshot-tasks.ts';
import { statefulSetsIn, statefulSetTask } from './statefulset-task.ts';
import type { WizardContext, Task } from './task.ts';

async function retainTask(context: WizardContext): Promise<Task> {
  const every = { value: undefined, cells: ['All of them'] };
  const usage = await askClaim<ClaimUsage | undefined>('Retain which claim?', boundClaims(context), [every]);
  const selection = usage ? { names: [kindName(usage.claim)] } : { names: [], all: true };
  return {
    words: ['retain', selection.names[0] ?? '--all'],
    run: () => retain(context.session, selection, 'Retain', context.write),
  };
}

async function renameTask(context: WizardContext): Promise<Task> {
  const { claim } = await askClaim('Rename which claim?', boundClaims(context));
  const words = [kindName(claim), await askClaimName('Its new name:', claimNames(context))];
  return { words: ['rename', ...words], run: () => rename(context.session, words, {}, context.write) };
}

async function rebindTask(context: WizardContext): Promise<Task> {
  const volume = await askVolume(releasedVolumes(context.storage));
  const taken = claimNames(context);
  const former = volume.spec.claimRef?.name ?? '';
  const suggestion = taken.has(former) ? `${former}-old` : former;
  const name = await askClaimName('The claim that gets it:', taken, { suggestion, replaces: true });
  const words = [kindName(volume), name];
  const replace = taken.has(name) || undefined;
  return {
    words: ['rebind', ...words, ...(replace ? ['--replace'] : [])],
    run: () => rebind(context.session, words, { replace }, context.write),
  };
}

/** The claim, or if the user wants that, its StatefulSet and template. */
async function askWhatGrows(
  { storage }: WizardContext,
  usage: ClaimUsage,
): Promise<{ target: string; template?: string }> {
  const { statefulSet, template } = originOf(usage) ?? {};
  if (!statefulSet) return { target: kindName(usage.claim) };
  const claims = templateClaims(statefulSet, storage.objects.PersistentVolumeClaim ?? []).filter(
    (one) => one.template === template,
  );
  const all = `the template ${template}, and its ${count(claims.length, 'claim')}`;
  const chosen = await askWhichOf('Grow', usage.claim, statefulSet, all);
  return { target: kindName(chosen), template: chosen === statefulSet ? template : undefined };
}

async function resizeTask(context: WizardContext): Promise<Task> {
  const usage = await askClaim('Grow which claim?', boundClaims(context));
  const { target, template } = await askWhatGrows(context, usage);
  const size = await askLargerSize(sizeOf(usage));
  return {
    words: ['resize', target, '--size', size, ...(template ? ['--template', template] : [])],
    run: () => resize(context.session, { names: [target] }, { size, template }, context.write),
  };
}

const TASKS: Record<OtherTask, (context: WizardContext) => Task | Promise<Task>> = {
  audit: ({ session }) => ({ words: ['audit'], run: () => audit(session, {}) }),
  df: ({ session }) => ({ words: ['df'], run: () => df(session, false) }),
  retain: retainTask,
  rename: renameTask,
  resize: resizeTask,
  move: moveTask,
  'move many': moveClassTask,
  snapshot: snapshotTask,
  restore: restoreTask,
  rebind: rebindTask,
  migrate: statefulSetTask,
  cleanup: ({ session, write }) => ({
    words: ['cleanup'],
    run: () => cleanup(session, { selection: { names: [] }, olderThanMs: 0 }, write),
  }),
};

function hasLeftovers({ storage }: WizardContext): boolean {
  const { leftovers, kept } = leftoversIn({ storage, sight: sightOf(storage) }, { olderThanMs: 0 });
  return leftovers.length + kept.length > 0;
}

/** Offers only the tasks for which the namespace has something suitable. */
export async function otherTask(context: WizardContext): Promise<Task | 'namespace'> {
  const hasClaims = boundClaims(context).length > 0;
  const task = await askOtherTask({
    audit: true,
    df: hasClaims,
    retain: hasClaims,
    rename: hasClaims,
    resize: hasClaims,
    move: hasClaims && provisioningClasses(context).length > 0,
    'move many': classesToLeave(context).size > 0,
    snapshot: claimsToSnapshot(context).length > 0,
    restore: (await snapshotsIn(context)).length > 0,
    rebind: releasedVolumes(context.storage).length > 0,
    migrate: statefulSetsIn(context).length > 0,
    cleanup: hasLeftovers(context),
  });
  return task === 'namespace' ? task : TASKS[task](context);
}
