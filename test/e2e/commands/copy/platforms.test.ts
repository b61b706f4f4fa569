import { chownSync, existsSync, mkdirSync, readFileSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { SELINUX } from '../../../lab/annotations.ts';
import { IS_ROOT } from '../../../lab/nodes/ownership.ts';
import { describe, expect, FULL_SUITE, test } from '../../harness/index.ts';
import { allowDiscarded, expectNamed } from '../../support/copying.ts';
import { expectExit } from '../../support/expectations.ts';
import { appOnNode, CANNOT_COPY, classWith, idleClaim } from '../../support/moving.ts';
import { describeTree, plantTree } from '../../support/trees.ts';

const asUser = ({ deployment }) =>
  Object.assign(deployment.spec.template.spec, { securityContext: { runAsUser: 1000, runAsGroup: 1001 } });

describe.runIf(FULL_SUITE && !CANNOT_COPY).concurrent('copy', () => {
  test('to a share with one owner works once that loss is accepted', async ({ lab }) => {
    const [{ volume }, className, namespace] = await Promise.all([
      idleClaim(lab, 'data'),
      classWith(lab, { owners: 'one' }),
      lab.anotherNamespace(),
    ]);
    writeFileSync(join(lab.disk(volume), 'theirs'), 'text');
    if (IS_ROOT) chownSync(join(lab.disk(volume), 'theirs'), 70, 70);
    const command = `copy pvc/data --to-namespace ${namespace} --class ${className} --yes`;
    const { stderr } = expectExit(await lab.storage(command), 1);
    expectExit(
      await lab.storage(`${command} --discard-metadata ${/--discard-metadata\s+(\S+)/.exec(stderr)[1]}`),
    );
    const copy = await expectNamed(lab, 'data', namespace);
    expect(readFileSync(join(lab.disk(copy), 'theirs'), 'utf8')).toBe('text');
    await allowDiscarded(lab);
  });

  test('to a share of another cluster prints a command that keeps both contexts', async ({ lab }) => {
    const [, second] = await Promise.all([idleClaim(lab, 'data'), lab.secondCluster()]);
    const className = await classWith(second, {}, { provisioner: 'efs.csi.aws.com' });
    const via = lab.withContexts({ first: lab.user, second: second.user });
    const command = `copy pvc/data --to-context second --class ${className} --context first --dry-run -o json`;
    const { findings } = expectExit(await lab.storage(command, { via }), 3).json;
    const { fix } = findings.find(({ id }) => id === 'metadata-lost');
    expect(fix).toMatch(/copy pvc\/data --to-context second .*--discard-metadata owners .*--context=first/);
    expect(fix).not.toContain('--context=second');
  });

  test('names the flag for SELinux on a node that does not show it', async ({ lab }) => {
    const app = await appOnNode(lab, { annotations: { [SELINUX]: 'enforcing' } });
    const command = 'copy deploy/app pvc/test --stop --yes';
    expect(expectExit(await lab.storage(command), 1).stderr).toContain('--selinux-relabel');
    expectExit(await lab.storage(`${command} --selinux-relabel`));
    await expectNamed(lab, 'test');
    await app.expectData('test');
    await allowDiscarded(lab);
  });

  test('with --network-copy has no pod mount both volumes', async ({ lab }) => {
    const { volume } = await idleClaim(lab, 'data');
    await plantTree(lab.disk(volume));
    const claimsOfPods = [];
    const via = await lab.proxy(({ isWrite, verb, resource, subresource, body }) => {
      if (isWrite && verb === 'create' && resource === 'pods' && !subresource)
        claimsOfPods.push(body.spec.volumes.filter((one) => one.persistentVolumeClaim).length);
    });
    expectExit(await lab.storage('copy pvc/data pvc/test --network-copy --yes', { via }));
    expect(new Set(claimsOfPods)).toEqual(new Set([1]));
    const copy = await expectNamed(lab, 'test');
    expect(await describeTree(lab.disk(copy))).toEqual(await describeTree(lab.disk(volume)));
  });

  test.runIf(IS_ROOT).for(['pvc/test', './out'])(
    'with --copy-as-owner says that %s lacks a lost+found which it could not read',
    async (to, { lab }) => {
      const app = await lab.deployApp({ edit: asUser });
      const folder = join(lab.disk(app.volume), 'lost+found');
      mkdirSync(folder, { mode: 0o700 });
      writeFileSync(join(folder, '#12'), 'recovered');
      utimesSync(folder, 1700000000, 1700000000);

      const { stderr } = expectExit(
        await lab.storage(`copy pvc/app-data ${to} --stop --copy-as-owner --yes`),
      );

      expect(stderr).toMatch(/lost\+found[^]*only\s+root\s+can\s+read/);
      const copy = to === './out' ? join(lab.folder, to) : lab.disk(await expectNamed(lab, 'test'));
      expect(readFileSync(join(copy, 'lab.log'), 'utf8')).toContain(app.pod.metadata.uid);
      expect(existsSync(join(copy, 'lost+found', '#12'))).toBe(false);
    },
  );

  test('gets a new folder each time from a class that names folders and Secrets after the claim', async ({
    lab,
  }) => {
    const parameters = {
      pathPattern: '${.PVC.name}',
      'csi.storage.k8s.io/node-stage-secret-name': '${pvc.name}',
    };
    const [, className] = await Promise.all([idleClaim(lab, 'data'), classWith(lab, parameters)]);
    const temporaryName = async () => {
      const { stdout } = await lab.storage(`copy pvc/data pvc/test --class ${className} --dry-run -o json`);
      return /test-new-[0-9a-f]{8}/.exec(stdout)[0];
    };
    const first = await temporaryName();
    expectExit(await lab.storage('copy pvc/data pvc/other --yes'));
    await expectNamed(lab, 'other');
    expect(await temporaryName()).not.toBe(first);
  });
});
