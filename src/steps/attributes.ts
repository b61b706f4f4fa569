// A claim's attributes class has its driver change the disk in place. external-resizer reports on it in the claim's status.
import * as z from 'zod/mini';
import { ignoreStatus } from '../kube/client/api-error.ts';
import type { Outstanding } from '../kube/client/until.ts';
import { kindName, kubectlArgs } from '../kube/objects/kinds.ts';
import type { Claim } from '../kube/objects/types.ts';
import { Failure, CannotResume } from '../lib/errors.ts';
import { shell } from '../lib/shell.ts';
import { name, claimTarget } from '../storage/fields.ts';
import { watching, writing, type StepContext, defineStep, WRITES_AT_ONCE } from './step.ts';

const setAttributesSchema = z.strictObject({
  action: z.literal('set-attributes'),
  claim: claimTarget,
  /** The claim's volume. A claim of that name on another volume is not the planned one. */
  volume: name,
  /** Absent in the rollback of a claim that had none. */
  className: z.optional(name),
  /** In a rollback: the class that the operation set. Any other is someone else's, and is kept. */
  onlyFrom: z.optional(name),
});
type SetAttributes = z.infer<typeof setAttributesSchema>;

function isToSet({ spec }: Claim, { volume, className, onlyFrom }: SetAttributes): boolean {
  const now = spec.volumeAttributesClassName;
  return spec.volumeName === volume && now !== className && (onlyFrom === undefined || now === onlyFrom);
}

/** Kubernetes lets a claim lose its attributes class only if none has ever been applied, and before 1.34 never. */
async function takeAway(step: SetAttributes, context: StepContext): Promise<void> {
  const removal = context.change(step.claim, (draft) => {
    if (isToSet(draft, step) && !draft.status?.currentVolumeAttributesClassName)
      draft.spec.volumeAttributesClassName = undefined;
  });
  const claim = (await ignoreStatus([422], removal)) ?? (await context.cluster.get(step.claim));
  if (claim && isToSet(claim, step))
    context.notice(
      `${kindName(claim)} keeps the attributes class ${step.onlyFrom}, which Kubernetes does not let it lose.`,
    );
  else if (claim?.status?.modifyVolumeStatus?.status === 'InProgress')
    context.notice(
      `The driver has begun to change the disk of ${kindName(claim)}, and may finish that all the same.`,
    );
}

export const setAttributes = defineStep(setAttributesSchema, {
  describe: ({ claim, className }) =>
    className
      ? `Give ${kindName(claim)} the attributes class ${className}`
      : `Take the attributes class from ${kindName(claim)}, unless it has been applied`,
  kubectl: ({ claim, className = null }) => [
    shell`kubectl patch ${kubectlArgs(claim)} --type=merge -p ${JSON.stringify({ spec: { volumeAttributesClassName: className } })}`,
  ],
  writes: ({ claim }) => [writing('patch', claim)],
  reads: () => [],
  async isDone(step, { cluster }) {
    const live = await cluster.get(step.claim);
    return live !== undefined && !isToSet(live, step);
  },
  atOnce: WRITES_AT_ONCE,
  preview({ className }, draft) {
    const claim = draft as Claim;
    // The class of a claim that is not Bound cannot be changed. By the time of this step it is Bound.
    if (className && claim.status?.phase === 'Bound') claim.spec.volumeAttributesClassName = className;
  },
  async run(step, context) {
    if (!step.className) return takeAway(step, context);
    const claim = await context.change(step.claim, (draft) => {
      if (isToSet(draft, step)) draft.spec.volumeAttributesClassName = step.className;
    });
    if (claim?.spec.volumeName !== step.volume && !context.rollingBack)
      throw new Failure(`${kindName(step.claim)} no longer has pv/${step.volume}.`);
  },
});

const awaitAttributesSchema = z.strictObject({
  action: z.literal('await-attributes'),
  claim: claimTarget,
  className: name,
});
type AwaitAttributes = z.infer<typeof awaitAttributesSchema>;

export function hasAttributes({ spec, status }: Claim, className: string): boolean {
  const isApplied = status?.currentVolumeAttributesClassName === className && !status.modifyVolumeStatus;
  return isApplied && spec.volumeAttributesClassName === className;
}

/** What the claim still waits for. Throws if the driver has refused the class. */
function outstandingOn(claim: Claim, className: string): Outstanding {
  const [object, { modifyVolumeStatus, conditions } = {}] = [kindName(claim), claim.status];
  const { status, targetVolumeAttributesClassName: target } = modifyVolumeStatus ?? {};
  const error = conditions?.find(({ type }) => type === 'ModifyVolumeError')?.message;
  const inspect = ['For what the driver says:', shell`kubectl describe ${kubectlArgs(claim)}`];
  if (status === 'Infeasible' && target === className)
    throw new CannotResume(
      `The driver finds the attributes class ${className} Infeasible for ${object}: ${error ?? 'it gives no reason'}.`,
      [
        'The disk is unchanged. Such parameters are invalid for this disk, so waiting does not help: roll back or abandon, and choose another class.',
      ],
    );
  if (status === 'Pending')
    return {
      what: `${object} is Pending: the driver does not find the attributes class ${className}`,
      next: inspect,
    };
  if (status !== 'InProgress')
    return {
      what: `no driver has begun to change the disk of ${object}`,
      next: [
        'The driver may not support attributes classes, or its resizer may run without that feature.',
        ...inspect,
      ],
    };
  const coolDown =
    'The driver goes on trying. A cloud may allow a disk only so many changes in some hours, and makes the next wait for the end of that cool-down. The application is not affected: resume later.';
  return {
    what: `the driver has not yet changed the disk of ${object}${error ? `: ${error}` : ''}`,
    next: [coolDown, ...inspect],
  };
}

async function awaitModification({ claim, className }: AwaitAttributes, context: StepContext): Promise<void> {
  const read = await context.cluster.get(claim);
  if (read?.spec.volumeAttributesClassName !== className) {
    if (context.rollingBack) return;
    throw new Failure(`Someone has deleted ${kindName(claim)}, or given it another attributes class.`);
  }
  const claims = context.cluster.informer('PersistentVolumeClaim', claim.namespace);
  await context.until({
    informers: [claims],
    outstanding: () => {
      const live = claims.find(claim.name);
      // The watch may not have shown the new class yet.
      if (live?.spec.volumeAttributesClassName !== className)
        return `${kindName(claim)} does not ask for ${className}`;
      return hasAttributes(live, className) ? undefined : outstandingOn(live, className);
    },
  });
}

export const awaitAttributes = defineStep(awaitAttributesSchema, {
  describe: ({ claim, className }) => `Wait until the driver has applied ${className} to ${kindName(claim)}`,
  kubectl: ({ claim, className }) => [
    shell`kubectl wait ${kubectlArgs(claim)} ${`--for=jsonpath={.status.currentVolumeAttributesClassName}=${className}`}`,
  ],
  writes: () => [],
  reads: (_, namespace) => watching(['PersistentVolumeClaim'], namespace),
  atOnce: Infinity,
  run: awaitModification,
});
