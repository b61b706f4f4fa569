import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { folder, write } from '../unit/kube/connection/loopback.ts';
import { cases, files } from '../unit/kube/connection/merge-cases.ts';

for (const [name, content] of Object.entries(files)) write(name, content);

// The unit tests hold the plugin to the same cases. `config view` ignores --cluster and --user.
test.each(cases.filter(([, { cluster, user }]) => !cluster && !user))(
  'kubectl agrees on KUBECONFIG=%s with %o',
  (KUBECONFIG, { context }, expected) => {
    const args = [
      'config',
      'view',
      '--minify',
      '--raw',
      '-o=json',
      ...(context ? ['--context', context] : []),
    ];
    const view = execFileSync('kubectl', args, { cwd: folder, env: { ...process.env, KUBECONFIG } });
    const { clusters, contexts, users } = JSON.parse(view.toString());
    const namespace = contexts[0].context.namespace ?? 'default';
    expect([clusters[0].cluster.server, namespace, users?.[0]?.user.token]).toEqual(expected);
  },
);
