import { createHash } from 'node:crypto';
import { canonical } from './json.ts';
import { ownMarks } from './marks.ts';
import type { Workload } from './objects.ts';
import { PARKING_GATE } from './pods.ts';

/** Changes whenever someone edits the workload, and not when we stop, park or stamp it. */
export function fingerprint({ metadata, spec }: Workload): string {
  const schedulingGates =
    spec.template.spec.schedulingGates?.filter(({ name }) => name !== PARKING_GATE) ?? [];
  const template = { ...spec.template, spec: { ...spec.template.spec, schedulingGates } };
  const content = { marks: ownMarks(metadata), spec: { ...spec, template, replicas: null, paused: null } };
  return createHash('sha256').update(canonical(content)).digest('hex');
}
