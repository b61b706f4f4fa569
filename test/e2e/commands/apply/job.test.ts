import { cpSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { parse } from 'yaml';
import { writeKubeconfig } from '../../../lab/api/kubeconfig.ts';
import { CHECKOUT } from '../../../lab/tools/plugin.ts';
import { docCommands, runLine } from '../../harness/doc-commands.ts';
import { expect, test } from '../../harness/index.ts';
import { expectExit, isHeartbeat, journalsOf, PVC } from '../../support/expectations.ts';
import { CANNOT_COPY, classWith, expectCopies } from '../../support/moving.ts';
import { entering } from '../../support/pausing.ts';
import { deployStatefulSet } from '../../support/scenes.ts';

const NAME = 'storage-apply';

/** Lays out under `root` what the Dockerfile's last stage copies, and returns its entry point there. */
function unpackImage(root) {
  const stage = readFileSync(join(CHECKOUT, 'Dockerfile'), 'utf8')
    .split(/^FROM /m)
    .at(-1);
  const folder = join(root, /^WORKDIR (.*)/m.exec(stage)[1]);
  for (const [, paths] of stage.matchAll(/^COPY --from=build (.*)/gm)) {
    const sources = paths.split(' ');
    const target = sources.pop();
    for (const source of sources)
      cpSync(source.replace('/source', CHECKOUT), join(folder, target === './' ? basename(source) : target), {
        recursive: true,
      });
  }
  return JSON.parse(/^ENTRYPOINT (.*)/m.exec(stage)[1]);
}

test
  .skipIf(CANNOT_COPY)
  .concurrent(
    "the Job's command runs under its ServiceAccount, is cut off, and goes on in the next pod",
    async ({ lab }) => {
      const [old, fresh] = [await classWith(lab, {}), await classWith(lab, {})];
      const [web] = await Promise.all([
        lab.deployApp({ name: 'web', class: old }),
        deployStatefulSet(lab, { className: old }),
      ]);
      const text = await lab.data.seed('data-app-0');
      const originals = (await lab.api.list(PVC)).map(({ spec }) => spec.volumeName);
      expectExit(await lab.storage(`move --from-class ${old} --class ${fresh} -A --rolling --out plan.yaml`));

      cpSync(join(CHECKOUT, 'examples'), join(lab.folder, 'examples'), { recursive: true });
      lab.defer(() => lab.kubectl(`delete job,configmap --all -n ${NAME} --wait=false`));
      for (const line of docCommands('docs/guides/saved-plans.md', 'Unattended')) {
        const { stderr } = expectExit(await runLine(lab, line.replace('-n shop', `-n ${lab.namespace}`)));
        expect(stderr, 'the warnings of the API server').toBe('');
      }
      // The pod is admitted under `restricted`; a simulated node does not run its command.
      const [{ spec }] = await lab.api.in(NAME).untilAll('Pod', (pods) => pods.length > 0 && pods);
      const [{ args, volumeMounts }] = spec.containers;
      const root = join(lab.folder, 'pod');
      const { data } = await lab.api.in(NAME).get('ConfigMap', spec.volumes[0].configMap.name);
      mkdirSync(join(root, volumeMounts[0].mountPath), { recursive: true });
      for (const [file, content] of Object.entries(data))
        writeFileSync(join(root, volumeMounts[0].mountPath, file), content);
      const [program, ...words] = [...unpackImage(root), ...args].map((word) =>
        word.startsWith('/') ? root + word : word,
      );

      const token = (await lab.kubectl(`create token ${spec.serviceAccountName} -n ${NAME}`)).stdout.trim();
      const connection = { ...lab.user.connection, token };
      const account = { kubeconfig: writeKubeconfig(join(lab.folder, 'account'), connection, NAME) };
      // The authorizer hears of a binding a moment after it is stored.
      while (
        (await lab.spawn('kubectl', `auth can-i create pods -n ${lab.namespace}`, { via: account }).result)
          .code !== 0
      );

      // Frozen, it is as a pod that was killed on another node: silent, with no process to ask about.
      let freeze;
      const frozen = new Promise((resolve) => (freeze = resolve));
      const via = await lab.proxy(
        (request) => {
          if (!isHeartbeat(request) && entering('swap')(request)) freeze(first.kill('SIGSTOP'));
        },
        { connection },
      );
      const first = lab.spawn(program, words, { via });
      await Promise.race([frozen, first.result.then(({ stderr }) => expect.fail(stderr))]);
      const { stderr } = expectExit(await lab.spawn(program, words, { via: account }).result);
      first.kill('SIGKILL');

      expect(stderr).toContain('is still running...');
      expect(stderr).not.toMatch(/may not|could not be checked/i);
      expectCopies(lab, originals);
      await web.expectData(web.claim);
      await lab.data.expect('data-app-0', text);
      expect((await lab.api.list(PVC)).map((claim) => claim.spec.storageClassName)).toEqual([fresh, fresh]);
      expect((await journalsOf(lab)).map(({ state }) => state)).toEqual(['completed', 'completed']);
      expect(parse(data['plan.yaml']).operations).toHaveLength(2);
      expectExit(await lab.spawn(program, words, { via: account }).result);
    },
  );
