import { isRepointing } from '../../engine/plan/intent.ts';
import { ref } from '../../kube/objects/kinds.ts';
import { BACKUP_KINDS } from '../../planning/checks/backups.ts';
import { kindsToRead } from '../../planning/snapshots.ts';
import type { OperationDefinition } from '../../workflow/operation.ts';
import { renameTargets, planRename } from './plan.ts';
import { type RenameRequest, renameRequest } from './request.ts';

export const renameOperation: OperationDefinition<RenameRequest> = {
  request: renameRequest,
  traits: { renamesClaim: true, followsCopies: true },
  kinds: (request) => [...kindsToRead(request), ...BACKUP_KINDS],
  subject: ({ claim }, namespace) => ref('PersistentVolumeClaim', claim, namespace),
  targets: renameTargets,
  plan: planRename,
  needsChangeInSource: isRepointing,
};
