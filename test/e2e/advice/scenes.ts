// Set-ups that the tables share. A scene with data has `claim`, `volume` and `expectData(claim)`, as an app does.
import { POD } from '../harness/index.ts';
import { claim, inPhase, isBound, pod, setPolicy } from '../support/by-hand.ts';
import { expectExit, PV, PVC } from '../support/expectations.ts';
import { entering, runUntil } from '../support/pausing.ts';
import { statefulSetWithData, untilAllReady } from '../support/statefulsets.ts';

export const DELETES_CLAIMS = { whenDeleted: 'Delete', whenScaled: 'Delete' };

/** Runs a command of the plugin as a part of a set-up. */
export async function run(lab, command, options) {
  return expectExit(await lab.storage(`${command} --yes`, options));
}

/** The set-up `first`, and then `next(lab, scene)`, whose result is the scene's `more`. */
export const andThen = (first, next) => async (lab) => {
  const scene = await first(lab);
  return { ...scene, more: await next(lab, scene) };
};

export const app = (options) => (lab) => lab.deployApp(options);

/** An app whose Deployment's spec has been changed before it was created. */
export const appWith = (edit, options) =>
  app({ ...options, edit: ({ deployment }) => edit(deployment.spec) });

export async function seeded(lab, name) {
  const volume = (await lab.api.until(PVC, name, isBound)).spec.volumeName;
  const text = await lab.data.seed(name);
  return { claim: name, volume, expectData: (now) => lab.data.expect(now, text) };
}

/** The claim `data`, which nothing mounts. It is the cheapest scene with data. */
export const idle = (spec, metadata) => async (lab) => {
  await lab.api.create(claim('data', spec, metadata));
  return seeded(lab, 'data');
};

export async function release(lab, { claim: name, volume }) {
  await setPolicy(lab, volume, 'Retain');
  await lab.api.remove(PVC, name);
  await lab.api.until(PV, volume, inPhase('Released'));
}

/** The retained volume of the deleted claim `data`. */
export const released = andThen(idle(), release);

export const pending = (spec) => (lab) => lab.api.create(claim('data', spec));

/** `sts/app`. Its data is that of the first replica. */
export const replicas =
  (count, spec = {}) =>
  async (lab) => {
    const { manifest, volumes } = await statefulSetWithData(lab, { replicas: count, ...spec });
    return { ...(await seeded(lab, 'data-app-0')), manifest, volumes };
  };

/** A bare pod, `other`, that has mounted the claim. */
export async function reader(lab, scene) {
  const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: scene.claim, readOnly: true } }];
  await lab.api.create(pod('other', scene.claim, { volumes, nodeName: scene.pod?.spec.nodeName }));
  await lab.untilReady('other');
}

export async function finishedPod(lab, scene) {
  const annotations = { [POD.exitCode]: '0' };
  await lab.api.create(pod('done', scene.claim, { restartPolicy: 'Never' }, { annotations }));
  await lab.api.until('Pod', 'done', inPhase('Succeeded'));
}

/** Gives the scene's commands to a user with only these rights. */
export const asUser = (first, permissions) => async (lab) => {
  const [scene, via] = await Promise.all([first(lab), lab.identity(permissions)]);
  return { ...scene, permissions, run: { via } };
};

/** Kills the command as it enters that stage. */
export const killed = (command, stage) => async (lab) => {
  await (await runUntil(lab, `${command} --yes`, entering(stage))).kill();
};

export const deploymentIsReady = (lab) => untilAllReady(lab, 'Deployment', 'app', 1);

export const noPods = (lab) => lab.api.untilAll('Pod', (pods) => pods.length === 0);

export const podsAre = (count) => (lab) => lab.api.untilAll('Pod', (pods) => pods.length === count);

/** Does what "have this role bound to you" asks of an administrator, by giving the scene a user with its rules. */
export async function bindRole(lab, scene, kind, name) {
  const { rules } = await lab.api.get(kind, name);
  const key = kind === 'Role' ? 'rules' : 'clusterRules';
  const { permissions } = scene;
  scene.run = { via: await lab.identity({ ...permissions, [key]: [...rules, ...(permissions[key] ?? [])] }) };
}
