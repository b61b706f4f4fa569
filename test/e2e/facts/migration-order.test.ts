import { describe, expect, FULL_SUITE, test } from '../harness/index.ts';
import { claim, inPhase, NEW_CLAIM, record, statefulSet, untilReleased } from '../support/by-hand.ts';

describe.runIf(FULL_SUITE).concurrent('the order of a migration, by hand with kubectl', () => {
  test.for(['standard', 'late', 'slow', 'sticky'])(
    'keeps the data on the class %s',
    async (name, { lab }) => {
      const app = await lab.deployApp({ class: name });
      const create = (object) => lab.kubectl('create -f -', { stdin: JSON.stringify(object) });
      const patchVolume = (...patch) =>
        lab.kubectl(['patch', 'pv', app.volume, '--type=json', '-p', JSON.stringify(patch)]);
      const uidOf = async (claim) => (await lab.kubectl(`get pvc ${claim} -o json`)).json.metadata.uid;
      const stillOurs = { op: 'test', path: '/spec/claimRef/uid', value: await uidOf(app.claim) };
      const volumeStates = await record(
        lab,
        'PersistentVolume',
        app.volume,
        ({ metadata }) => metadata.labels?.done,
      );

      await patchVolume(
        stillOurs,
        { op: 'test', path: '/status/phase', value: 'Bound' },
        { op: 'replace', path: '/spec/persistentVolumeReclaimPolicy', value: 'Retain' },
      );
      await create(claim(NEW_CLAIM, { volumeName: app.volume, storageClassName: name }));
      await create(statefulSet({ replicas: 0 }));
      expect((await lab.api.get('PersistentVolumeClaim', NEW_CLAIM)).status.phase).toBe('Pending');

      await lab.kubectl('scale deploy/app --replicas=0');
      await lab.api.untilGone('Pod', app.pod.metadata.name);
      const claimRef = { namespace: lab.namespace, name: NEW_CLAIM, uid: await uidOf(NEW_CLAIM) };
      await patchVolume(stillOurs, { op: 'replace', path: '/spec/claimRef', value: claimRef });
      await lab.kubectl(`annotate pvc ${NEW_CLAIM} touched=1`);
      await lab.api.until('PersistentVolumeClaim', NEW_CLAIM, inPhase('Bound'));
      await untilReleased(lab, app.volume);
      await lab.kubectl('scale sts/app --replicas=1');
      await lab.untilReady('app-0');

      await lab.api.until('PersistentVolumeClaim', app.claim, inPhase('Lost'));
      await lab.kubectl(`delete deploy/app pvc/${app.claim}`);
      await lab.kubectl(`label pv ${app.volume} done=yes`);

      await app.expectData(NEW_CLAIM);
      expect(new Set((await volumeStates()).map(({ status }) => status.phase))).toEqual(new Set(['Bound']));
      const events = lab.ledger(app.volume).map(({ event }) => event);
      expect(events).toEqual(['create', 'attach', 'mount', 'unmount', 'detach', 'attach', 'mount']);
    },
  );
});
