import { kindName, type Ref } from '../../kube/objects/kinds.ts';
import { withLabels, type Marks } from '../../kube/objects/metadata.ts';
import type { ConfigMap, ObjectsByKind } from '../../kube/objects/types.ts';
import { JOURNAL_LABEL, SUBJECT } from '../plan/advice.ts';
import type { PublicPlan } from '../plan/plan.ts';
import { FORMAT_VERSION } from './format.ts';

type Data = Record<string, string>;

export function journalConfigMap(
  { name, namespace }: Ref,
  plan: PublicPlan,
  data: Data,
  labels: Marks['labels'],
): ConfigMap {
  const metadata = {
    name,
    namespace,
    labels: { [JOURNAL_LABEL]: plan.request.command },
    annotations: { [SUBJECT]: kindName(plan.subject) },
  };
  const versioned = { version: String(FORMAT_VERSION), ...data };
  return withLabels({ apiVersion: 'v1', kind: 'ConfigMap', metadata, data: versioned }, labels);
}

export function journalSecret(
  name: string,
  owner: Ref & { uid: string },
  stringData: Data,
  labels: Marks['labels'],
): ObjectsByKind['Secret'] {
  const ownerReferences = [{ apiVersion: 'v1', kind: 'ConfigMap', name: owner.name, uid: owner.uid }];
  const metadata = { name, namespace: owner.namespace, ownerReferences };
  const type = 'kubectl-storage.io/journal';
  return withLabels(
    { apiVersion: 'v1', kind: 'Secret', metadata, type, immutable: true, stringData },
    labels,
  );
}
