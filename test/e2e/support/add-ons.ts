import { follow } from '../../lab/api/follow.ts';
import { apiVersionOf, collectionPath } from '../../lab/api/paths.ts';

/** The least of an add-on's API: no schema. Every test sees it, so it is left installed. */
export async function installKind(lab, kind, subresources = undefined) {
  const [group, version] = apiVersionOf(kind).split('/');
  const plural = collectionPath(kind).split('/').at(-1);
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const name = `${plural}.${group}`;
  await lab.api.apply({
    kind: 'CustomResourceDefinition',
    metadata: { name, annotations: { 'api-approved.kubernetes.io': 'unapproved, a stand-in for tests' } },
    spec: {
      group,
      scope: 'Namespaced',
      names: { kind, plural },
      versions: [{ name: version, served: true, storage: true, schema, subresources }],
    },
  });
  await lab.api.until('CustomResourceDefinition', name, ({ status }) =>
    status?.conditions?.some(({ type, status }) => type === 'Established' && status === 'True'),
  );
}

/**
 * Runs `reconcile` whenever an object of the watched `[api, kind]` pairs changes, one run at a time, until the test
 * ends. Returns the function that asks for a run and waits for it.
 */
export function runController(lab, watched, reconcile) {
  const stopped = new AbortController();
  let last = Promise.resolve();
  let waiting;
  const run = () =>
    (waiting ??= last =
      last.then(() => {
        waiting = undefined;
        return stopped.signal.aborted ? undefined : reconcile();
      }));
  const watches = watched.map(async ([api, kind]) => {
    // A failure stays in `last`, which the end of the test awaits.
    for await (const change of follow(api, kind, {}, stopped.signal))
      if (change) run().catch(() => undefined);
  });
  lab.defer(() => {
    stopped.abort();
    return Promise.all([last, ...watches]);
  });
  return run;
}

/** Scales the target of ScaledObject `app` back up from 0, unless it is paused. */
export function standInForKeda(lab) {
  const watched = ['Deployment', 'StatefulSet', 'ScaledObject'].map((kind) => [lab.api, kind]);
  return runController(lab, watched, async () => {
    const { kind = 'Deployment', name } = (await lab.api.get('ScaledObject', 'app')).spec.scaleTargetRef;
    const workload = await lab.api.find(kind, name);
    const { metadata } = await lab.api.get('ScaledObject', 'app');
    if (workload?.spec.replicas !== 0 || metadata.annotations?.['autoscaling.keda.sh/paused'] === 'true')
      return;
    await lab.api.patch(kind, name, { spec: { replicas: 1 } });
  });
}
