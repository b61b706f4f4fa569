import * as z from 'zod/mini';
import { KINDS, type Kind } from '../kube/objects/kinds.ts';
import { isObjectName } from '../kube/objects/names.ts';
import { isPlaceholder } from './placeholders.ts';

export const name = z.string().check(z.refine(isObjectName, 'not a valid name'));

export const volumeName = z.union([name, z.string().check(z.refine(isPlaceholder))]);

function targetSchema<const K extends Kind>(kinds: K[]) {
  return z.strictObject({
    kind: z.enum(kinds),
    namespace: z.optional(name),
    name,
    uid: z.optional(z.string()),
  });
}

export const anyTarget = targetSchema(Object.keys(KINDS) as Kind[]);
export const claimTarget = targetSchema(['PersistentVolumeClaim']);
export const cronJobTarget = targetSchema(['CronJob']);
export const podTarget = targetSchema(['Pod']);
export const statefulSetTarget = targetSchema(['StatefulSet']);
export const workloadTarget = targetSchema(['Deployment', 'StatefulSet']);

const diskFields = {
  volume: volumeName,
  claims: z.array(name),
  id: z.optional(z.string()),
  attachable: z.boolean(),
  unstageSeconds: z.optional(z.int()),
  onlyPodsOf: z.optional(z.array(z.string())),
  mustBeIdle: z.optional(z.boolean()),
};
const otherDisk = z.strictObject({
  namespace: name,
  disk: z.strictObject(diskFields),
  mayRunBeside: z.optional(z.boolean()),
});
export const disk = z.strictObject({ ...diskFields, others: z.optional(z.array(otherDisk)) });

export const ownerReference = z.strictObject({
  apiVersion: z.string(),
  kind: z.string(),
  name: z.string(),
  uid: z.string(),
  controller: z.optional(z.boolean()),
  blockOwnerDeletion: z.optional(z.boolean()),
});
