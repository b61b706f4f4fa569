import { createHmac } from 'node:crypto';
import { readdirSync } from 'node:fs';
import { expect } from '../harness/index.ts';
import { isBound } from './by-hand.ts';
import { expectExit, journalsOf, PV, PVC } from './expectations.ts';
import { entering } from './pausing.ts';

const isTemporary = (name = '') => /-(new|old|try)-[0-9a-f]{8}$/.test(name);

/** Asserts that no claim, pod or permit of a copy is left in the namespace. */
export async function expectTidy(lab, namespace = lab.namespace) {
  const api = lab.api.in(namespace);
  const objects = (await Promise.all([PVC, 'Pod', 'Secret'].map((kind) => api.list(kind)))).flat();
  const isOurs = ({ metadata }) =>
    isTemporary(metadata.name) || metadata.labels?.['app.kubernetes.io/component'] === 'copy';
  expect(objects.filter(isOurs).map(({ kind, metadata }) => `${kind}/${metadata.name}`)).toEqual([]);
}

/** Asserts that the claim has its name and a volume with no mark of the copy on it, and resolves to that volume. */
export async function expectNamed(lab, claim, namespace = lab.namespace) {
  const live = await lab.api.in(namespace).get(PVC, claim);
  expect(isBound(live), `pvc/${claim} is Bound`).toBe(true);
  const volume = live.spec.volumeName;
  lab.expectCopy(volume);
  const { metadata, spec } = await lab.api.get(PV, volume);
  expect(spec.claimRef.uid).toBe(live.metadata.uid);
  expect(Object.keys(metadata.annotations).join()).not.toMatch(/unfinished-copy|operations/);
  expect(readdirSync(lab.disk(volume)).filter((file) => file.startsWith('.kubectl'))).toEqual([]);
  await expectTidy(lab, namespace);
  return volume;
}

/** The disks that were made for a temporary claim and never got another may go. */
export async function allowDiscarded(lab) {
  for (const volume of new Set(lab.ledger().map((entry) => entry.volume))) {
    if (!isTemporary(lab.firstClaimOf(volume))) continue;
    lab.expectCopy(volume);
    const live = await lab.api.find(PV, volume);
    if (!live || isTemporary(live.spec.claimRef.name)) lab.expectDestroyed(volume);
  }
}

/** The pod of a copy that comes after the trial. */
export const startsPass =
  (...passes) =>
  ({ isWrite, verb, resource, body }) =>
    isWrite &&
    verb === 'create' &&
    resource === 'pods' &&
    body.spec.containers[0].env?.some(({ name, value }) => name === 'PASS' && passes.includes(value));

/** Matches the deletion of a pod once this pass has started. */
export function endsPass(pass) {
  let hasBegun = false;
  return (request) =>
    (hasBegun ||= startsPass(pass)(request)) && request.verb === 'delete' && request.resource === 'pods';
}

/** Kills the run as soon as its journal says that its passes are over. */
export async function killAfterPasses(lab, command) {
  const via = await lab.proxy(async (request, exchange) => {
    if (!entering('cleanup')(request)) return;
    await exchange.forward();
    run.kill('SIGKILL');
    exchange.reset();
  });
  const run = lab.spawnStorage(command, { via });
  expectExit(await run.result, 137);
}

/** A volume's lasting fields: all but those that the API server keeps for itself. */
export async function lastingFields(lab, volume) {
  const { metadata, spec } = await lab.api.until(PV, volume, ({ status }) => status.phase === 'Released');
  return { annotations: metadata.annotations, labels: metadata.labels, uid: metadata.uid, spec };
}

/** Changes a journal's plan and manifests and seals it again, as anyone can who may read and write its namespace's Secrets. */
export async function forgeJournal(lab, edit) {
  const [{ configMap, name }] = await journalsOf(lab);
  const { metadata, data, type } = await lab.api.get('Secret', name);
  const [plan, objects] = [JSON.parse(configMap.data.plan), JSON.parse(atob(data.objects))];
  edit(plan, objects);
  const texts = { plan: JSON.stringify(plan), progress: configMap.data.progress };
  const seal = createHmac('sha256', atob(data.key))
    .update(JSON.stringify([lab.namespace, name, texts.plan, texts.progress]))
    .digest('hex');
  await lab.api.patch('ConfigMap', name, { data: { ...texts, seal } });
  await lab.api.remove('Secret', name);
  const { labels, ownerReferences } = metadata;
  const forged = { ...data, objects: btoa(JSON.stringify(objects)) };
  await lab.api.create({ kind: 'Secret', metadata: { name, labels, ownerReferences }, type, data: forged });
}
