import { expectExit, policyOf, PVC } from '../support/expectations.ts';
import { expect } from '../harness/index.ts';
import { sweep } from './sweep.ts';

/** A claim that needs all that `retain` does to one: it has an owner, is Helm's, and its volume is Delete. */
async function exposedClaim(lab) {
  const app = await lab.deployApp({ replicas: 0 });
  const owner = { apiVersion: 'apps/v1', kind: 'Deployment', name: 'app', uid: app.deployment.metadata.uid };
  await lab.api.patch(PVC, app.claim, {
    metadata: { ownerReferences: [owner], annotations: { 'meta.helm.sh/release-name': 'app' } },
  });
  const expectState = async (policy, owners, keep) => {
    const { metadata } = await lab.api.get(PVC, app.claim);
    expect([
      await policyOf(lab, app.volume),
      metadata.ownerReferences,
      metadata.annotations['helm.sh/resource-policy'],
    ]).toEqual([policy, owners, keep]);
    await app.expectData(app.claim);
  };
  return {
    retained: () => expectState('Retain', undefined, 'keep'),
    exposed: () => expectState('Delete', [owner], undefined),
  };
}

await sweep({
  name: 'retain',
  async setUp(lab) {
    const { retained, exposed } = await exposedClaim(lab);
    return {
      command: 'retain deploy/app --yes',
      subject: 'app',
      expectDone: retained,
      expectUndone: exposed,
    };
  },
});

await sweep({
  name: 'retain --undo',
  async setUp(lab) {
    const { retained, exposed } = await exposedClaim(lab);
    expectExit(await lab.storage('retain deploy/app --yes'));
    return {
      command: 'retain deploy/app --undo --yes',
      subject: 'app',
      expectDone: exposed,
      expectUndone: retained,
    };
  },
});
