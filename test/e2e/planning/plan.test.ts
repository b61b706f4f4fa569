import { parse } from 'yaml';
import { KINDS } from '../../../src/kube/objects/kinds.ts';
import { exhaustClaimQuota, expectExit, expectMigrated, PVC } from '../support/expectations.ts';
import { describe, expect, sample, test } from '../harness/index.ts';

const distinct = (writes) => [...new Set(writes)].sort();

/** Runs the command dry and then for real, and holds what the API server logged against the plan. */
async function expectPlanKept(lab, command) {
  const before = (await lab.writes()).length;
  const written = async () => (await lab.writes()).slice(before).filter(({ dryRun }) => !dryRun);
  const { json: plan } = expectExit(await lab.storage(`${command} --dry-run=server -o json`));
  expect(await written()).toEqual([]);

  expectExit(await lab.storage(`${command} --yes`));
  const planned = plan.steps
    .flatMap(({ writes }) => writes)
    .map(({ verb, kind, name }) => `${verb} ${KINDS[kind].plural}/${name}`);
  expect(
    distinct((await written()).map(({ verb, resource, name }) => `${verb} ${resource}/${name}`)),
  ).toEqual(distinct(planned));
}

describe.concurrent('the plan', () => {
  for (const flags of sample(['', '--claims keep', '--restore-reclaim-policy'])) {
    test(`migrate ${flags} and its rollback write what their plans list, and a dry run nothing`, async ({
      lab,
    }) => {
      await lab.deployApp({ claims: ['data', 'logs'] });
      await expectPlanKept(lab, `migrate app ${flags}`);
      await expectPlanKept(lab, 'rollback app');
    });
  }

  test('so does a migration with no quota headroom', async ({ lab }) => {
    await lab.deployApp();
    await exhaustClaimQuota(lab);
    await expectPlanKept(lab, 'migrate app');
  });

  test('so do retain and retain --undo', async ({ lab }) => {
    const app = await lab.deployApp({ replicas: 0 });
    await lab.api.patch(PVC, app.claim, {
      metadata: { annotations: { 'meta.helm.sh/release-name': 'app' } },
    });
    await expectPlanKept(lab, 'retain deploy/app');
    await expectPlanKept(lab, 'retain deploy/app --undo');
  });

  test('a client dry run sends no write at all, and shows findings, steps, the downtime and kubectl', async ({
    lab,
  }) => {
    await lab.deployApp({
      edit: ({ deployment }) =>
        Object.assign(deployment.spec.template.spec.containers[0], {
          image: 'jenkins:lts',
          readinessProbe: undefined,
        }),
    });
    const { stdout } = expectExit(await lab.storage('migrate app --dry-run'));
    expect(await lab.writes()).toEqual([]);
    for (const text of [
      'not a backup',
      'jenkins:lts can move',
      'no readiness probe',
      `kubectl scale sts/app -n ${lab.namespace} --replicas=1`,
    ]) {
      expect(stdout).toContain(text);
    }
    expect(stdout).toMatch(
      /6\. Scale deploy\/app to 0.*downtime starts[^]*9\. Scale sts\/app to 1.*downtime ends/,
    );
  });

  test('its objects and kubectl commands, run by hand, are the migration', async ({ lab }) => {
    const app = await lab.deployApp();
    const plan = parse(expectExit(await lab.storage('migrate app --dry-run -o yaml --show-secrets')).stdout);
    expect(plan.objects.map(({ kind }) => kind)).toEqual([PVC, 'Service', 'StatefulSet']);
    const objects = plan.objects.values();
    const script = plan.steps
      .flatMap(({ kubectl }) => kubectl)
      .map((line) =>
        line.replace(
          /^kubectl create -f .*/,
          () => `kubectl create -f - <<'END'\n${JSON.stringify(objects.next().value)}\nEND`,
        ),
      );
    expectExit(await lab.spawn('bash', ['-ec', script.join('\n')]).result);
    await expectMigrated(lab, app);
  });

  test('a printed command addresses the cluster that the flags chose', async ({ lab }) => {
    await lab.deployApp({ replicas: 0 });
    const { stdout } = expectExit(
      await lab.storage(`retain deploy/app --yes --kubeconfig ${lab.user.kubeconfig}`),
    );
    expect(stdout).toContain(
      `retain --undo deploy/app -n ${lab.namespace} --kubeconfig=${lab.user.kubeconfig}`,
    );
  });
});
