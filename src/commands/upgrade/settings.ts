// A migration starts its pod before Helm runs, so the settings that this pod cannot start without are applied first,
// just as Helm is about to apply them.
import { hooksOf } from '../migrate/manifests.ts';
import type { Cluster } from '../../kube/client/cluster.ts';
import { ref, kindName, type Ref, refOf, sameRef } from '../../kube/objects/kinds.ts';
import { refersTo } from '../../kube/objects/pod-references.ts';
import type { KubeObject } from '../../kube/objects/types.ts';
import { isWorkload } from '../../kube/objects/workloads.ts';
import type { Finding } from '../../lib/findings.ts';
import { canonical } from '../../lib/json.ts';
import type { PreparedOperation } from '../../planning/prepared-operation.ts';
import { MANAGED_BY, HELM_RELEASE, HELM_NAMESPACE } from '../../storage/owners/marks.ts';
import { hasKind } from '../../yaml/shapes.ts';

const SETTINGS = ['ConfigMap', 'Secret', 'ServiceAccount'] as const;

function settingsIn(manifests: KubeObject[], home: string): KubeObject[] {
  return manifests
    .filter((object) => SETTINGS.some((kind) => hasKind(object, kind)) && hooksOf(object).length === 0)
    .map((object) => ({
      ...object,
      metadata: { ...object.metadata, namespace: object.metadata.namespace || home },
    }));
}

/** A migration does not touch a Secret, or a ConfigMap that others read, and reports it with one of these findings. */
function isAbout(setting: KubeObject, { runPlan }: PreparedOperation, { id, object }: Finding): boolean {
  const isSame = runPlan.plan.namespace === setting.metadata.namespace && object === kindName(setting);
  return isSame && ['config-shared', 'reference-missing'].includes(id);
}

/** The settings of the new revision that these migrations need and do not bring. */
export function settingsForMigrations(
  manifests: KubeObject[],
  home: string,
  operations: PreparedOperation[],
): KubeObject[] {
  return settingsIn(manifests, home).filter((setting) =>
    operations.some((operation) =>
      operation.findings.some((finding) => isAbout(setting, operation, finding)),
    ),
  );
}

/** The settings of the old revision that these of its workloads name, and that the upgrade has changed or removed. */
export function settingsForRollbacks(
  old: KubeObject[],
  newest: KubeObject[],
  home: string,
  subjects: Ref[],
): KubeObject[] {
  const now = new Set(settingsIn(newest, home).map(canonical));
  const pods = old.filter(isWorkload).flatMap((workload) => {
    const target = ref(refOf(workload).kind, workload.metadata.name, workload.metadata.namespace || home);
    return subjects.some((one) => sameRef(one, target)) ? { pod: workload.spec.template.spec, target } : [];
  });
  return settingsIn(old, home).filter(
    (setting) =>
      !now.has(canonical(setting)) &&
      pods.some(
        ({ pod, target }) => target.namespace === setting.metadata.namespace && refersTo(pod, refOf(setting)),
      ),
  );
}

/** The operation as it will be once the settings are applied. It is planned and checked again before it runs. */
export function assuming(settings: KubeObject[], operation: PreparedOperation): PreparedOperation {
  const findings = operation.findings.filter(
    (finding) => !settings.some((one) => isAbout(one, operation, finding)),
  );
  return { ...operation, findings };
}

export function describeSettings(settings: KubeObject[]): string[] {
  return settings.length > 0
    ? [`Apply ${settings.map(kindName).join(', ')} ahead of Helm, for the pods that start next`]
    : [];
}

export async function applySettings(
  cluster: Cluster,
  release: string,
  settings: KubeObject[],
): Promise<void> {
  for (const setting of settings) {
    const marks = {
      labels: { ...setting.metadata.labels, [MANAGED_BY]: 'Helm' },
      annotations: {
        ...setting.metadata.annotations,
        [HELM_RELEASE]: release,
        [HELM_NAMESPACE]: cluster.namespace,
      },
    };
    const replaces = await cluster.get(refOf(setting));
    await cluster.create(
      { ...setting, metadata: { ...setting.metadata, ...marks } },
      { applyAs: 'helm', replaces },
    );
  }
}
