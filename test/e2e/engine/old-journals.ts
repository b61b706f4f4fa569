import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { RETIRED } from '../../../src/storage/retirement.ts';
import { sealOf } from '../../../src/engine/journal/read.ts';
import { PV, PVC } from '../support/expectations.ts';
import { inPhase } from '../support/by-hand.ts';

/** Gives what a fixture names its counterpart in the test: the namespace, volumes, and the uids of live objects. */
class Translation {
  private readonly words = new Map<string, string>();

  add(recorded: string, live: string) {
    this.words.set(recorded, live);
  }

  // In one pass, since a volume's name holds the uid of its first claim.
  text(text: string) {
    return text.replace(new RegExp([...this.words.keys()].join('|'), 'g'), (word) => this.words.get(word)!);
  }

  object(object) {
    return JSON.parse(this.text(JSON.stringify(object)));
  }
}

async function create(lab, translation, recorded, metadata = {}) {
  const object = translation.object({ ...recorded, status: undefined });
  object.metadata = { ...object.metadata, uid: undefined, creationTimestamp: undefined, ...metadata };
  if (object.kind === 'Service' && object.spec.clusterIP !== 'None')
    object.spec = { ...object.spec, clusterIP: undefined, clusterIPs: undefined };
  translation.add(recorded.metadata.uid, (await lab.api.create(object)).metadata.uid);
}

async function restoreStorage(lab, translation, { claims, volumes, disks }) {
  for (const { metadata, spec } of volumes) {
    const name = lab.uniqueName('pv');
    translation.add(metadata.name, name);
    translation.add(spec.csi.volumeHandle, `disk-${name}`);
    mkdirSync(lab.disk(name));
    writeFileSync(join(lab.disk(name), 'seed.txt'), disks[metadata.name]);
  }
  // A claim that is marked as bound would be Lost until its volume exists, and one whose owner is missing would go.
  for (const claim of claims)
    await create(lab, translation, claim, { annotations: undefined, ownerReferences: undefined });
  for (const volume of volumes) {
    await create(lab, translation, volume);
    await lab.api.until(PV, translation.text(volume.metadata.name), inPhase(volume.status.phase));
  }
  for (const { metadata, status } of translation.object(claims)) {
    await lab.api.patch(PVC, metadata.name, { metadata: { annotations: metadata.annotations } });
    // One whose volume had been pointed elsewhere may have been recorded before the binder marked it Lost.
    if (status.phase !== 'Pending')
      await lab.api.until(PVC, metadata.name, (live) => live.status.phase !== 'Pending');
  }
}

async function restoreJournal(lab, translation, { configMap, secret }) {
  const { metadata, data } = translation.object(configMap);
  const seal = sealOf(atob(secret.data.key), metadata, data);
  // Its holder is long dead, whatever the clock says of the day of the recording.
  const heartbeat = data.heartbeat && new Date(0).toISOString();
  await create(lab, translation, { ...configMap, data: { ...data, seal, heartbeat } });
  const objects = Buffer.from(translation.text(Buffer.from(secret.data.objects, 'base64').toString()));
  await create(lab, translation, {
    ...secret,
    data: { ...secret.data, objects: objects.toString('base64') },
  });
}

function untilRunning(lab, { kind, metadata, spec }) {
  if (kind === 'Pod') return lab.untilReady(metadata.name);
  return lab.api.until(
    kind,
    metadata.name,
    ({ status }) => status.observedGeneration && (status.readyReplicas ?? 0) === spec.replicas,
  );
}

/** Recreates a fixture's journal, objects and disks in the test's namespace. Gives the journal's name. */
export async function restoreFixture(lab, name, version = 1) {
  const fixture = JSON.parse(
    readFileSync(new URL(`../../fixtures/journals/v${version}/${name}.json`, import.meta.url), 'utf8'),
  );
  const ofKind = (...kinds) => fixture.objects.filter(({ kind }) => kinds.includes(kind));
  const translation = new Translation();
  translation.add(fixture.configMap.metadata.namespace, lab.namespace);

  await restoreStorage(lab, translation, { claims: ofKind(PVC), volumes: ofKind(PV), disks: fixture.disks });
  const workloads = ofKind('Deployment', 'StatefulSet', 'Pod');
  for (const object of [...ofKind('Service'), ...workloads]) await create(lab, translation, object);
  await restoreJournal(lab, translation, fixture);
  // Owners, and annotations that record owners, need uids that are only known now.
  for (const { kind, metadata } of translation.object(ofKind(PVC, PV))) {
    const { annotations, ownerReferences } = metadata;
    // A volume is retired after its successor was created, and here that has only just been.
    const retired = annotations?.[RETIRED] && {
      ...JSON.parse(annotations[RETIRED]),
      at: new Date().toISOString(),
    };
    if (retired) annotations[RETIRED] = JSON.stringify(retired);
    await lab.api.patch(kind, metadata.name, { metadata: { annotations, ownerReferences } });
  }
  await Promise.all(workloads.map((workload) => untilRunning(lab, workload)));
  return translation.text(fixture.configMap.metadata.name);
}
