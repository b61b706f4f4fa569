import { allowDiscarded, expectNamed, expectTidy, forgeJournal, startsPass } from '../../support/copying.ts';
import { expectExit, expectNoWrites, journalsOf, PVC } from '../../support/expectations.ts';
import { CANNOT_COPY, idleClaim } from '../../support/moving.ts';
import { runUntil } from '../../support/pausing.ts';
import { describeTree, plantTree } from '../../support/trees.ts';
import { describe, expect, FULL_SUITE, test } from '../../harness/index.ts';
import type { Pod } from '../../../../src/kube/objects/types.ts';
import { runLine } from '../../harness/doc-commands.ts';
import { statefulSetWithData } from '../../support/statefulsets.ts';

const full = test.runIf(FULL_SUITE);
const idsOf = ({ json }) => json.findings.filter(({ severity }) => severity === 'error').map(({ id }) => id);

describe.skipIf(CANNOT_COPY).concurrent('copy to another namespace', () => {
  full('a second operator who is refused leaves the first able to resume', async ({ lab }) => {
    const [, namespace] = await Promise.all([idleClaim(lab, 'data'), lab.anotherNamespace()]);
    const command = `copy pvc/data --to-namespace ${namespace} --yes`;
    const triesThere = (request) => request.query.dryRun && request.namespace === namespace;
    const second = await runUntil(lab, `${command} --size 2Gi`, triesThere);
    await (await runUntil(lab, command, startsPass('final'))).kill();
    expectExit(await second.proceed(), 3);
    expectExit(await lab.storage('resume pvc/data --yes'));
    await expectNamed(lab, 'data', namespace);
  });

  test('a resume goes on there, but not from a journal that someone has edited', async ({ lab }) => {
    const [{ volume }, namespace] = await Promise.all([idleClaim(lab, 'data'), lab.anotherNamespace()]);
    await plantTree(lab.disk(volume));
    await (
      await runUntil(lab, `copy pvc/data --to-namespace ${namespace} --yes`, startsPass('final'))
    ).kill();
    expect(await lab.api.in(namespace).find(PVC, 'data')).toBeUndefined();

    const setAccount = (name) => (_, objects) => {
      for (const { kind, metadata, spec } of Object.values<Pod>(objects))
        if (kind === 'Pod' && metadata.namespace === namespace) spec.serviceAccountName = name;
    };
    await forgeJournal(lab, setAccount('default'));
    const administrator = await lab.identity();
    const refused = expectExit(await lab.storage('resume pvc/data --yes -o json', { via: administrator }), 3);
    expect(idsOf(refused)).toEqual(['out-of-reach']);
    await expectNoWrites(lab, administrator);

    await forgeJournal(lab, setAccount(undefined));
    expectExit(await lab.storage('resume pvc/data --yes'));
    const copy = await expectNamed(lab, 'data', namespace);
    expect(await describeTree(lab.disk(copy))).toEqual(await describeTree(lab.disk(volume)));
    await expectTidy(lab);
  });

  full('a namespace that does not exist is refused', async ({ lab }) => {
    await idleClaim(lab, 'data');
    const result = await lab.storage(`copy pvc/data --to-namespace ${lab.uniqueName('none')} --yes -o json`);
    expect(idsOf(expectExit(result, 3))).toContain('namespace-missing');
  });
});

async function twoClusters(lab, first = lab.user) {
  const second = await lab.secondCluster();
  return { second, via: lab.withContexts({ first, second: second.user }) };
}

describe.runIf(FULL_SUITE && !CANNOT_COPY).concurrent('copy to another cluster', () => {
  test("takes a StatefulSet's claims under their own names, and leaves it stopped", async ({ lab }) => {
    const [{ volumes }, { second, via }] = await Promise.all([statefulSetWithData(lab), twoClusters(lab)]);
    const command = 'copy sts/app --to-context second --leave-stopped --yes --context first';
    const { stdout, stderr } = expectExit(await lab.storage(command, { via }));
    expect(stderr.replace(/\s+/g, ' ')).toMatch(/from context first \(https.*to context second \(https/);
    expect(stdout).toMatch(/retain --undo .* --context=second\n/);
    expect(stdout).toMatch(/kubectl scale sts\/app .*--replicas=2 --context=first\n/);
    for (const [ordinal, volume] of volumes.entries()) {
      const copy = await expectNamed(second, `data-app-${ordinal}`);
      expect(await describeTree(second.disk(copy), [])).toEqual(await describeTree(lab.disk(volume), []));
    }
    expect(await lab.api.list('Pod')).toEqual([]);
  });

  test('checks the permissions of each context, and impersonates only in the first', async ({ lab }) => {
    const [, { second, via }] = await Promise.all([idleClaim(lab, 'data'), twoClusters(lab)]);
    const command = 'copy pvc/data --to-context second --dry-run=server -o json';
    const { json } = expectExit(await lab.storage(`${command} --as ${lab.user.user}`, { via }));
    expect(json.findings.find(({ id }) => id === 'other-cluster').message).toContain(second.user.user);
    const weak = lab.withContexts({ first: lab.user, second: await second.identity({}) });
    const { findings } = expectExit(await lab.storage(command, { via: weak }), 3).json;
    expect(findings).toContainEqual(
      expect.objectContaining({
        id: 'permission',
        object: 'pods in context second',
        fix: expect.stringMatching(/--context=second$/),
      }),
    );
  });

  test('a resume knows the cluster by its identity, not by the name of a context', async ({ lab }) => {
    const [{ text }, second] = await Promise.all([idleClaim(lab, 'data'), lab.secondCluster()]);
    const stopped = await second.proxy(
      (request, exchange) => startsPass('final')(request) && exchange.respond(400),
    );
    const via = lab.withContexts({ first: lab.user, second: stopped });
    expectExit(await lab.storage('copy pvc/data --to-context second --yes', { via }), 1);

    const otherLaptop = lab.withContexts({ first: lab.user, second: lab.user, theirs: second.user });
    expect(
      idsOf(expectExit(await lab.storage('resume pvc/data --yes -o json', { via: otherLaptop }), 3)),
    ).toEqual(['out-of-reach']);
    expectExit(await lab.storage('resume pvc/data --to-context theirs --yes', { via: otherLaptop }));
    await expectNamed(second, 'data');
    await second.data.expect('data', text);
    for (const { configMap } of await journalsOf(lab))
      expect(JSON.stringify(configMap)).not.toContain(second.user.connection.token);
  });

  test('a rollback starts the application without the other cluster, and says what is left there', async ({
    lab,
  }) => {
    const [, second] = await Promise.all([lab.deployApp(), lab.secondCluster()]);
    const stopped = await second.proxy(
      (request, exchange) => startsPass('final')(request) && exchange.respond(400),
    );
    const via = lab.withContexts({ first: lab.user, second: stopped });
    expectExit(await lab.storage('copy deploy/app --to-context second --stop --yes', { via }), 1);
    expect((await lab.api.get('Deployment', 'app')).spec.replicas).toBe(0);

    const { findings } = expectExit(await lab.storage('rollback deploy/app --yes -o json')).json;
    expect((await lab.api.get('Deployment', 'app')).status.readyReplicas).toBe(1);
    expect(expectExit(await second.storage('cleanup --yes -o json')).json.leftovers).toEqual([]);
    for (const line of findings
      .find(({ id }) => id === 'out-of-reach')
      .fix.split('\n')
      .slice(1))
      expectExit(await runLine(lab, line.includes('cleanup') ? `${line} --yes` : line, { via }));
    await expectTidy(second);
    await allowDiscarded(second);
  });
});
