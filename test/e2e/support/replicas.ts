import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from '../harness/index.ts';
import { statefulSet } from './by-hand.ts';
import { PVC } from './expectations.ts';
import { expectCopies, expectNoLeftovers } from './moving.ts';
import { deployStatefulSet } from './scenes.ts';

/** The StatefulSet `app` with data on each replica's claim, under a budget that lets one pod go. */
export async function deployReplicas(lab, { replicas = 3, annotations, ...spec } = {}) {
  const template = statefulSet().spec.template;
  const before = await deployStatefulSet(lab, {
    replicas,
    template: { ...template, metadata: { ...template.metadata, annotations } },
    ...spec,
  });
  await lab.api.create({
    kind: 'PodDisruptionBudget',
    metadata: { name: 'app' },
    spec: { maxUnavailable: 1, selector: before.spec.selector },
  });
  await lab.api.until('PodDisruptionBudget', 'app', ({ status }) => status.disruptionsAllowed === 1);
  const claims = Array.from({ length: replicas }, (_, ordinal) => `data-app-${ordinal}`);
  const seeds = await Promise.all(claims.map((name) => lab.data.seed(name)));
  const volumeOf = async (name) => (await lab.api.get(PVC, name)).spec.volumeName;
  const volumes = await Promise.all(claims.map(volumeOf));
  const mounts = () =>
    lab
      .ledger()
      .filter(({ event, workload }) => /mount/.test(event) && workload?.split('/')[1].match(/^app(-\d+)?$/));

  /** By the disks' ledger: the most replicas that were without their volume at one time. */
  const mostDown = () => {
    let [mounted, least] = [replicas, replicas];
    for (const { event } of mounts().slice(replicas))
      least = Math.min(least, (mounted += event === 'mount' ? 1 : -1));
    return replicas - least;
  };

  /** Asserts that all replicas run on their data, these `moved` ordinals in that class, and that no two were ever down. */
  async function expectOn(className, moved = claims.keys(), templateClass = className) {
    const ordinals = [...moved];
    expectCopies(lab, volumes);
    const live = await lab.api.until('StatefulSet', 'app', ({ status }) => status.readyReplicas === replicas);
    const wanted = structuredClone(before.spec);
    wanted.volumeClaimTemplates[0].spec.storageClassName = templateClass;
    expect(live.spec).toEqual(wanted);
    for (const [ordinal, name] of claims.entries()) {
      const { spec } = await lab.api.get(PVC, name);
      if (ordinals.includes(ordinal)) expect(spec.storageClassName).toBe(className);
      else expect(spec.volumeName).toBe(volumes[ordinal]);
      await lab.data.expect(name, seeds[ordinal]);
      const written = lab.isSimulated && lab.labLog(volumes[ordinal]);
      if (written && spec.volumeName !== volumes[ordinal])
        expect(lab.labLog(spec.volumeName).slice(0, written.length)).toEqual(written);
      const { metadata } = await lab.untilReady(`app-${ordinal}`);
      expect([metadata.finalizers, metadata.ownerReferences[0].uid]).toEqual([undefined, live.metadata.uid]);
    }
    await expectNoLeftovers(lab, claims);
    if (!lab.isSimulated) return;
    for (const { volume } of mounts())
      expect(existsSync(join(lab.disk(volume), 'seed.txt')), 'a replica started on its data').toBe(true);
    expect(mostDown()).toBeLessThanOrEqual(1);
  }

  return {
    volumes,
    expectOn,
    expectOriginal: () => expectOn('standard', []),
    starts: (ordinal) =>
      mounts().filter(({ event, pod }) => event === 'mount' && pod.endsWith(`/app-${ordinal}`)).length,
  };
}
