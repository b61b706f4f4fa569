import type { ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName, targetOf } from '../../kube/objects/kinds.ts';
import { restorableMarks } from '../../kube/objects/metadata.ts';
import { serviceSelects } from '../../kube/objects/selectors.ts';
import { hasNodePorts, immutableServiceChanges } from '../../kube/objects/services.ts';
import { isStatefulSet, replicaLabels } from '../../kube/objects/statefulsets.ts';
import type { KubeObject, Service, Workload } from '../../kube/objects/types.ts';
import { firstOrdinal, replicaPods } from '../../kube/objects/volumes.ts';
import { type Finding, warning } from '../../lib/findings.ts';
import type { PlanBuilder } from '../../planning/builder.ts';
import { foreignFinalizers } from '../../planning/checks/finalizers.ts';
import { withManagersOf } from '../../planning/transfer.ts';
import { managerOf } from '../../storage/owners/sources.ts';
import { type Pair, placed, servicesIn } from './manifests.ts';
import { markedForSource, withMarksOf, isOwnerMark } from './marks.ts';

// A Service whose immutable fields change is deleted and created again, or the upgrade would be rejected.

/** Whether the Service selects any pod of the workload, or gives its pods their DNS names. */
function leadsTo(service: Service, workload: Workload): boolean {
  const { labels } = workload.spec.template.metadata ?? {};
  if (!isStatefulSet(workload)) return serviceSelects(service, labels);
  const first = firstOrdinal(workload);
  return (
    service.metadata.name === workload.spec.serviceName ||
    replicaPods(workload).some((pod, index) =>
      serviceSelects(service, { ...labels, ...replicaLabels(pod, first + index) }),
    ) ||
    serviceSelects(service, labels)
  );
}

/** The Services of the workload, old or new, that the manifests change in an immutable field. */
export function servicesToReplace(
  state: ClusterState,
  manifests: KubeObject[],
  original: Workload,
  replacement: Workload,
): Pair<Service>[] {
  return servicesIn(state, manifests).filter(
    ({ live, wanted }) =>
      immutableServiceChanges(live, wanted).length > 0 &&
      (leadsTo(wanted, replacement) || leadsTo(live, original)),
  );
}

/** The new Service while the old pods still run. Its selector and ports are left to the upgrade, as those pods are. */
export function forSamePods({ live, wanted }: Pair<Service>): Pair<Service> {
  const ports = live.spec.ports?.map((port) => ({ ...port, nodePort: undefined }));
  const spec = { ...wanted.spec, selector: live.spec.selector, ports: ports ?? wanted.spec.ports };
  return { live, wanted: { ...wanted, spec } };
}

/** Clients outside the cluster know a node port by its number, so it stays unless the manifest names another. */
function withNodePortsOf(live: Service, wanted: Service): Service {
  if (!hasNodePorts(wanted)) return wanted;
  const asked = wanted.spec.ports?.map(({ nodePort }) => nodePort) ?? [];
  const ports = wanted.spec.ports?.map((port) => {
    const old = live.spec.ports?.find(
      (one) => one.port === port.port && (one.protocol ?? 'TCP') === (port.protocol ?? 'TCP'),
    );
    return port.nodePort || asked.includes(old?.nodePort) ? port : { ...port, nodePort: old?.nodePort };
  });
  return { ...wanted, spec: { ...wanted.spec, ports } };
}

function consequences({ live, wanted }: Pair<Service>): Finding[] {
  const { clusterIP, type } = live.spec;
  const lost = [
    ...(clusterIP === 'None' ? [] : [`its cluster IP, ${clusterIP}`]),
    ...(type === 'LoadBalancer' ? ['its load balancer'] : []),
  ];
  const fields = immutableServiceChanges(live, wanted).join(' and ');
  const message = `The manifests change its ${fields}, which only a new Service can get, so it is replaced.${lost.length > 0 ? ` It loses ${lost.join(', and ')}.` : ''}`;
  const fix = 'Restart any client that has looked up its address only once.';
  return [
    warning('service-immutable', kindName(live), message, fix),
    // A cloud's controller removes its finalizer once the load balancer is gone.
    ...(type === 'LoadBalancer' ? [] : foreignFinalizers(live)),
  ];
}

/** Adds the steps to the `start` stage, which every resume repeats. Call it before the pods' own steps are added. */
export function replaceServices(
  builder: PlanBuilder,
  state: ClusterState,
  original: Workload,
  services: Pair<Service>[],
): void {
  for (const { live, wanted } of services) {
    builder.findings.push(...consequences({ live, wanted }));
    const manifest = markedForSource(
      placed(withNodePortsOf(live, wanted), state.namespace),
      original,
      state,
      false,
    );
    const fields = immutableServiceChanges(live, wanted).join(', ');
    const fresh = builder.manifest(withMarksOf(manifest, live, isOwnerMark), {
      applyAs: managerOf(original),
      replaces: true,
      remark: `again, with the new ${fields}`,
    });
    const { name, namespace, ownerReferences } = live.metadata;
    const metadata = { name, namespace, ownerReferences, ...restorableMarks(live.metadata) };
    const old = builder.manifest({ ...live, status: undefined, metadata } as Service, {
      original: live,
      ...withManagersOf(live),
      replaces: true,
      anyAddress: true,
      remark: `again, with the old ${fields}`,
    });
    builder.add('start', { action: 'delete', object: targetOf(live), wait: true });
    builder.add('start', fresh.create);
    for (const step of [{ ...fresh.remove, wait: true }, old.create])
      builder.addRollback('stop', step, { since: 'start' });
  }
}
