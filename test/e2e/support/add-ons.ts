import { follow } from '../../lab/api/follow.ts';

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
