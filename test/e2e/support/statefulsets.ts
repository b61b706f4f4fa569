import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from '../harness/index.ts';
import { claim, scale, statefulSet } from './by-hand.ts';
import { policyOf, PVC } from './expectations.ts';

/** What each kind of migration of `sts/app` asks for, and what it leaves. */
export const SHAPES = {
  renamed: {
    flags: '--name db --template data=files',
    name: 'db',
    claim: (ordinal) => `files-db-${ordinal}`,
  },
  inPlace: { flags: '--template data=files', name: 'app', claim: (ordinal) => `files-app-${ordinal}` },
  samePods: {
    flags: '--pod-management-policy OrderedReady',
    name: 'app',
    claim: (ordinal) => `data-app-${ordinal}`,
  },
  deployment: { flags: '--kind deployment', kind: 'Deployment', name: 'app', claim: () => 'app-data' },
};

export function untilAllReady(lab, kind, name, replicas) {
  return lab.api.until(
    kind,
    name,
    ({ metadata, spec, status }) =>
      status?.observedGeneration === metadata.generation &&
      spec.replicas === replicas &&
      status.readyReplicas === replicas,
  );
}

/** `sts/app`, with known data on the claim of each replica, and on those of `scaledDown` more. `create` may deploy it. */
export async function statefulSetWithData(
  lab,
  { replicas = 2, scaledDown = 0, create = undefined, ...spec } = {},
) {
  const count = replicas + scaledDown;
  const manifest = statefulSet({
    replicas: count,
    podManagementPolicy: 'Parallel',
    volumeClaimTemplates: [claim('data')],
    ...spec,
  });
  await (create ? create(manifest) : lab.api.create(manifest));
  await untilAllReady(lab, 'StatefulSet', 'app', count);
  const claims = Array.from({ length: count }, (_, ordinal) => `data-app-${ordinal}`);
  const seeds = await Promise.all(claims.map((name) => lab.data.seed(name)));
  const volumes = await Promise.all(
    claims.map(async (name) => (await lab.api.get(PVC, name)).spec.volumeName),
  );
  await scale(lab, 'StatefulSet', replicas);
  await lab.api.untilAll('Pod', (pods) => pods.length === replicas);
  const before = await untilAllReady(lab, 'StatefulSet', 'app', replicas);
  const podUids = async () => (await lab.api.list('Pod')).map(({ metadata }) => metadata.uid);
  const pods = await podUids();

  /** That workload alone runs, and each ordinal has its own disk under that claim. */
  async function expectOn({ kind = 'StatefulSet', name, claim: claimOf }, { leftovers = false } = {}) {
    const live = await untilAllReady(lab, kind, name, replicas);
    const running = (await lab.api.list('Pod')).filter(({ spec }) => !spec.schedulingGates);
    expect(running.map(({ spec }) => spec.volumes[0].persistentVolumeClaim.claimName).sort()).toEqual(
      [...Array(replicas).keys()].map(claimOf),
    );
    const names = claims.map((old, ordinal) =>
      kind === 'Deployment' && ordinal > 0 ? old : claimOf(ordinal),
    );
    for (const [ordinal, one] of names.entries()) {
      expect((await lab.api.get(PVC, one)).spec.volumeName).toBe(volumes[ordinal]);
      await lab.data.expect(one, seeds[ordinal]);
    }
    if (leftovers) return live;
    await lab.api.untilAll(PVC, (all) => all.length === count);
    const workloads = [...(await lab.api.list('StatefulSet')), ...(await lab.api.list('Deployment'))];
    expect(workloads.map(({ metadata }) => metadata.uid)).toEqual([live.metadata.uid]);
    return live;
  }

  return {
    manifest: { ...manifest, spec: { ...manifest.spec, replicas } },
    volumes,
    expectOn,
    expectSamePods: async () => expect(await podUids()).toEqual(pods),
    async expectOriginal(policy = 'Delete') {
      const { spec } = await expectOn({ name: 'app', claim: (ordinal) => claims[ordinal] });
      expect(spec).toEqual(before.spec);
      for (const volume of volumes) expect(await policyOf(lab, volume)).toBe(policy);
    },
  };
}

/** The manifest under another name, with another name for its claim template. */
export function renamed(manifest, name, template = 'data') {
  const copy = structuredClone(manifest);
  copy.metadata.name = name;
  copy.spec.volumeClaimTemplates[0].metadata.name = template;
  copy.spec.template.spec.containers[0].volumeMounts[0].name = template;
  return copy;
}

/** An upgrade that renamed `sts/app` to `sts/db` has come first. `blank` are the volumes that it has started on. */
export async function renamedByHand(lab, options) {
  const set = await statefulSetWithData(lab, options);
  await lab.api.remove('StatefulSet', 'app', { propagationPolicy: 'Foreground' });
  await lab.api.untilGone('StatefulSet', 'app');
  // Creation times are in whole seconds, and audit needs the new claims to be younger.
  const made = (await lab.api.list(PVC)).map(({ metadata }) => Date.parse(metadata.creationTimestamp));
  await sleep(Math.max(0, Math.max(...made) + 1010 - Date.now()));
  const { replicas } = set.manifest.spec;
  await lab.api.create(renamed(set.manifest, 'db', 'files'));
  await untilAllReady(lab, 'StatefulSet', 'db', replicas);
  const blank = await Promise.all(
    [...Array(replicas).keys()].map(
      async (ordinal) => (await lab.api.get(PVC, `files-db-${ordinal}`)).spec.volumeName,
    ),
  );
  return { ...set, blank };
}
