import type { Service } from './types.ts';

/** `None` for a headless Service. Undefined if a manifest leaves the address to Kubernetes. */
function addressOf({ spec }: Service): string | undefined {
  return spec.clusterIP || spec.clusterIPs?.[0] || undefined;
}

/**
 * The fields that only a new Service can get. An update that leaves `clusterIP` out of a headless Service counts too:
 * it is rejected, or leaves the Service headless.
 */
export function immutableServiceChanges(live: Service, wanted: Service): string[] {
  const was = live.spec;
  const will = wanted.spec;
  // An ExternalName has none of these fields, so Kubernetes allows any change from or to one.
  if ([was.type, will.type].includes('ExternalName')) return [];
  const isPinnedElsewhere = <T>(now: T | undefined, asked: T | undefined): boolean =>
    !!now && !!asked && now !== asked;
  const address = addressOf(live);
  const asked = addressOf(wanted);
  const isBalancer = was.type === 'LoadBalancer' && will.type === 'LoadBalancer';
  const changes = {
    clusterIP: (address === 'None') !== (asked === 'None') || isPinnedElsewhere(address, asked),
    ipFamilies: isPinnedElsewhere(was.ipFamilies?.[0], will.ipFamilies?.[0]),
    loadBalancerClass:
      isBalancer && !!will.loadBalancerClass && will.loadBalancerClass !== was.loadBalancerClass,
    healthCheckNodePort: isBalancer && isPinnedElsewhere(was.healthCheckNodePort, will.healthCheckNodePort),
  };
  return Object.entries(changes).flatMap(([field, differs]) => (differs ? field : []));
}

export function hasNodePorts({ spec }: Service): boolean {
  return spec.type === 'NodePort' || spec.type === 'LoadBalancer';
}

/** The manifest, without its claims on the cluster IP and the node ports that `holder` has. */
export function withoutAddressesOf(holder: Service, manifest: Service): Service {
  const held = [
    holder.spec.healthCheckNodePort,
    ...(holder.spec.ports ?? []).map(({ nodePort }) => nodePort),
  ];
  const unlessHeld = (port?: number): number | undefined => (held.includes(port) ? undefined : port);
  const isAddressHeld = addressOf(manifest) !== 'None' && addressOf(manifest) === addressOf(holder);
  const spec = {
    ...manifest.spec,
    ...(isAddressHeld && { clusterIP: undefined, clusterIPs: undefined }),
    healthCheckNodePort: unlessHeld(manifest.spec.healthCheckNodePort),
    ports: manifest.spec.ports?.map((port) => ({ ...port, nodePort: unlessHeld(port.nodePort) })),
  };
  return { ...manifest, spec };
}
