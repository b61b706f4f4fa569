import { expect } from 'vitest';
import { EBS_DRIVER } from '../../lab/driver/classes.ts';
import { PV, PVC } from '../support/expectations.ts';
import {
  attributesClass,
  ebsClasses,
  expectDescribed,
  expectNoTwins,
  withAttributes,
} from '../support/modifying.ts';
import { CANNOT_COPY } from '../support/moving.ts';
import { statefulSetWithData } from '../support/statefulsets.ts';
import { sweep } from './sweep.ts';

const SCALE_DOWN = 'patch deployments/app (2)';

async function ofApp(lab, app, flags, after) {
  const { spec } = await lab.api.get(PV, app.volume);
  const claim = { spec: { storageClassName: spec.storageClassName ?? '' } };
  return {
    command: `modify deploy/app ${flags} --yes`,
    subject: 'app',
    expectDone: () => expectDescribed(lab, app, after),
    expectUndone: () =>
      expectDescribed(lab, app, { claim, volume: { ...spec, claimRef: { name: app.claim } } }),
  };
}

async function toGp3(lab) {
  const { gp2, gp3, attributes, flags } = await ebsClasses(lab);
  const volume = {
    storageClassName: gp3,
    csi: { driver: EBS_DRIVER },
    persistentVolumeReclaimPolicy: 'Delete',
  };
  return ofApp(lab, await lab.deployApp({ class: gp2 }), flags, {
    claim: withAttributes(attributes),
    volume,
  });
}

async function toOtherServer(lab) {
  const volume = { nfs: { server: '127.0.0.2' } };
  const app = await lab.deployApp({ static: 'nfs' });
  return { ...(await ofApp(lab, app, '--set nfs.server=127.0.0.2', { volume })), unseenStop: SCALE_DOWN };
}

async function toOtherNode(lab) {
  const app = await lab.deployApp({ static: 'local' });
  const volume = {
    nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions: [{ values: ['node-2'] }] }] } },
  };
  const prepared = await ofApp(lab, app, `--node node-2 --expect-file lab.log=${app.pod.metadata.uid}`, {
    volume,
  });
  return { ...prepared, hasNoWayBack: true, unseenStop: SCALE_DOWN };
}

async function ofSet(lab, flags, spec) {
  const set = await statefulSetWithData(lab);
  const claims = ['data-app-0', 'data-app-1'];
  return {
    set,
    command: `modify sts/app ${flags} --yes`,
    subject: 'sts/app',
    async expectDone() {
      const live = await set.expectOn({ name: 'app', claim: (ordinal) => claims[ordinal] });
      for (const one of [...live.spec.volumeClaimTemplates, ...(await lab.api.list(PVC))])
        expect(one.spec).toMatchObject(spec);
      await expectNoTwins(lab, claims, set.volumes);
    },
    async expectUndone() {
      await set.expectOriginal();
      for (const one of await lab.api.list(PVC)) expect(one.spec.storageClassName).toBe('standard');
      await expectNoTwins(lab, claims, set.volumes);
    },
  };
}

async function inPlace(lab) {
  const name = await attributesClass(lab);
  const { set, expectDone, expectUndone, ...prepared } = await ofSet(lab, `--attributes-class ${name}`, {
    volumeAttributesClassName: name,
  });
  return {
    ...prepared,
    expectDone: () => expectDone().then(set.expectSamePods),
    expectUndone: () => expectUndone().then(set.expectSamePods),
  };
}

const SCENARIOS = {
  'modify from in-tree gp2 to gp3': toGp3,
  'modify --set': toOtherServer,
  'modify --node --expect-file': toOtherNode,
  'modify --class of a StatefulSet': (lab) => ofSet(lab, '--class fixed', { storageClassName: 'fixed' }),
  'modify --attributes-class': inPlace,
};

for (const [name, setUp] of Object.entries(SCENARIOS)) await sweep({ name, skip: CANNOT_COPY, setUp });
