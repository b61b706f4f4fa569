import { isWorkload } from '../../kube/objects/workloads.ts';
import { Refusal } from '../../lib/errors.ts';
import { BACKUP_KINDS } from '../../planning/checks/backups.ts';
import { kindsToRead } from '../../planning/snapshots.ts';
import type { OperationDefinition } from '../../workflow/operation.ts';
import { dependenciesToRead } from './dependencies.ts';
import { heirOf } from './from-statefulset/left-claims.ts';
import { planMigrate } from './plan.ts';
import { recoverMigration } from './recovery.ts';
import { otherNamespacesOf } from './release.ts';
import { type MigrateRequest, migrateRequest, subjectOf } from './request.ts';

export const migrateOperation: OperationDefinition<MigrateRequest> = {
  request: migrateRequest,
  traits: { replacesSubject: true, followsCopies: true, keepsVolumesRetained: true },
  kinds: (request) => [...kindsToRead(request), ...BACKUP_KINDS, 'VolumeSnapshot'],
  subject: subjectOf,
  targets: (request, namespace) => [
    request.replace ? heirOf(request, namespace) : subjectOf(request, namespace),
  ],
  readsWhole: (_, { manifests = [] }, namespace) => dependenciesToRead(manifests, namespace),
  otherNamespaces: (state, request, { manifests }) =>
    manifests ? otherNamespacesOf(state, subjectOf(request, state.namespace), manifests) : [],
  readsAllVolumes: ({ replace, fromManifests }) => (replace ?? fromManifests) === true,
  recoverWorkloads: recoverMigration,
  plan: planMigrate,
  needsChangeInSource: (step) =>
    step.action === 'create' &&
    step.replaces === true &&
    (isWorkload(step.object) || step.object.kind === 'Service'),
  whyNotRepeatable: ({ fromManifests }) =>
    fromManifests
      ? new Refusal('The run ended before it had saved the manifests of --to, and changed nothing.', [
          'Run the same migrate command again.',
        ])
      : undefined,
};
