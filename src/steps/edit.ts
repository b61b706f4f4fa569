import * as z from 'zod/mini';
import { hideValues } from '../kube/objects/hiding.ts';
import { kindName, kubectlArgs } from '../kube/objects/kinds.ts';
import type { KubeObject } from '../kube/objects/types.ts';
import { Failure } from '../lib/errors.ts';
import { canonical, mergePatch, sameJson, setAt, valueAt } from '../lib/json.ts';
import { type Invocation, shell, mentioning } from '../lib/shell.ts';
import { anyTarget } from '../storage/fields.ts';
import { awaitObserved } from './shared/observed.ts';
import { defineStep, watching, writing } from './step.ts';

const editSchema = z.strictObject({
  action: z.literal('edit'),
  object: anyTarget,
  /** The step's description. */
  purpose: z.string(),
  /** Null stands for a field that is absent. */
  changes: z.array(
    z.strictObject({ path: z.array(z.union([z.string(), z.number()])), from: z.unknown(), to: z.unknown() }),
  ),
  /** An object that is gone, or that someone has changed since, is left alone. */
  optional: z.optional(z.boolean()),
  /** The edit must be in place before the plan starts the workload. */
  beforeStart: z.optional(z.boolean()),
});
export type Edit = z.infer<typeof editSchema>;

/** Whether the object is gone, or someone has set one of the fields to a value that is neither `from` nor `to`. */
export function isOverruled({ changes }: Edit, live: KubeObject | undefined): boolean {
  return (
    !live ||
    changes.some(({ path, from, to }) => ![from, to].some((one) => sameJson(valueAt(live, path), one)))
  );
}

function patchFlags({ changes }: Edit): string[] {
  if (changes.some(({ path }) => path.some((key) => typeof key === 'number'))) {
    const operations = changes.map(({ path, to }) => ({
      op: 'replace',
      path: `/${path.join('/')}`,
      value: to,
    }));
    return ['--type=json', '-p', JSON.stringify(operations)];
  }
  const before = {};
  const after = {};
  for (const { path, from, to } of changes) {
    setAt(before, path, from);
    setAt(after, path, '');
    setAt(after, path, to);
  }
  return ['--type=merge', '-p', JSON.stringify(mergePatch(before, after))];
}

/** Whether a command that makes this edit would print what may be a password. */
export function setsHiddenValues({ changes }: Edit): boolean {
  return changes.some(({ path, to }) => hideValues(to, path).hidden.length > 0);
}

/**
 * The kubectl command for the edit. If values are hidden it is `kubectl edit`, because pasting a patch would store the
 * text "(hidden)".
 */
function equivalent(step: Edit): Invocation {
  const object = kubectlArgs(step.object);
  if (!setsHiddenValues(step)) return shell`kubectl patch ${object} ${patchFlags(step)}`;
  const fields = step.changes.map(({ path }) => path.join('.'));
  return { ...shell`kubectl edit ${object}`, comment: mentioning`set ${fields}, whose values are not shown` };
}

/** Changes a field only if it still has the value that the plan saw, so that no later edit is overwritten. */
export const edit = defineStep(editSchema, {
  describe: ({ purpose }) => purpose,
  kubectl: (step) => [equivalent(step)],
  writes: ({ object }) => [writing('patch', object)],
  reads: ({ object }) => (object.kind === 'StatefulSet' ? watching(['StatefulSet'], object.namespace) : []),
  async isDone({ object, changes, optional }, { cluster }) {
    const live = await cluster.get(object);
    return live ? changes.every(({ path, to }) => sameJson(valueAt(live, path), to)) : optional === true;
  },
  preview({ changes }, draft) {
    for (const { path, to } of changes) setAt(draft, path, to);
  },
  isPrecondition: ({ beforeStart }) => beforeStart === true,
  makesWorkFor: ['edit'],
  async run({ object, changes, optional }, context) {
    const lenient = optional === true || context.rollingBack;
    const edited = await context.change(object, (draft) => {
      for (const { path, from, to } of changes) {
        const now = valueAt(draft, path);
        if (sameJson(now, from)) setAt(draft, path, to);
        else if (!sameJson(now, to)) {
          const shown = (value: unknown): string => canonical(hideValues(value, path).shown);
          const message = `Someone has set ${path.join('.')} of ${kindName(object)} to ${shown(now)}.`;
          // A change whose `from` equals its `to` is a precondition for the other changes.
          if (!lenient || sameJson(from, to))
            throw new Failure(message, [
              `If resuming does not get past this, set it back to ${shown(from)}.`,
            ]);
          context.notice(`${message} That value is kept.`);
        }
      }
    });
    if (!edited && !lenient) throw new Failure(`${kindName(object)} no longer exists.`);
    // The StatefulSet controller enforces the old retention policy until it has observed the new one.
    if (edited && object.kind === 'StatefulSet') await awaitObserved(edited, context);
  },
});
