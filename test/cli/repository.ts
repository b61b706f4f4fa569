import { execFile } from 'node:child_process';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { expect, test as base } from 'vitest';
import { parseAllDocuments } from 'yaml';

const STORAGE = resolve('bin/kubectl-storage.js');
const FAULT = resolve('test/fixtures/convert-fault.js');

export const CLAIM = `apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: wiki-data
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 1Gi
`;

export const DEPLOYMENT = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: wiki
  labels: {tier: web}
spec:
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: wiki}
  template:
    metadata:
      labels: {app: wiki}
    spec:
      containers:
        - name: wiki
          image: example.test/wiki:1 # pinned
          volumeMounts:
            - {name: data, mountPath: /data}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: wiki-data}
`;

export const BASE = {
  'base/kustomization.yaml': 'resources: [claim.yaml, deployment.yaml]\n',
  'base/claim.yaml': CLAIM,
  'base/deployment.yaml': DEPLOYMENT,
};

export const deploymentPatch = (spec) =>
  `apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: wiki\n${spec}\n`;
export const claimPatch = (spec) =>
  `apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata:\n  name: wiki-data\n${spec}\n`;
export const component = (fields) =>
  `apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\n${fields}\n`;

export const objectsOf = (text) => parseAllDocuments(text).flatMap((document) => document.toJS() ?? []);

/** A folder of kustomizations, with the built plugin and kubectl to run in it. */
class Repository {
  root = fs.mkdtempSync(join(tmpdir(), 'kustomize-'));
  cwd = join(this.root, 'repository');
  temporary = join(this.root, 'tmp');

  constructor() {
    fs.mkdirSync(this.temporary);
    fs.mkdirSync(join(this.cwd, '.git'), { recursive: true });
  }

  write(files) {
    for (const [name, text] of Object.entries(files)) {
      fs.mkdirSync(dirname(join(this.cwd, name)), { recursive: true });
      fs.writeFileSync(join(this.cwd, name), text);
    }
  }

  files() {
    const names = fs.readdirSync(this.cwd, { recursive: true, encoding: 'utf8' });
    const files = names.filter((name) => fs.lstatSync(join(this.cwd, name)).isFile());
    return Object.fromEntries(files.map((name) => [name, fs.readFileSync(join(this.cwd, name), 'utf8')]));
  }

  run(program, args, { input = '', env = {} } = {}) {
    const options = {
      cwd: this.cwd,
      env: { PATH: process.env.PATH, KUBECONFIG: '/dev/null', TMPDIR: this.temporary, ...env },
    };
    return new Promise((settle) => {
      const child = execFile(program, args, options, (_, stdout, stderr) =>
        settle({ status: child.exitCode, signal: child.signalCode, stdout, stderr }),
      );
      child.stdin.end(input || undefined);
    });
  }

  convert(args, { fault = '', input, env } = {}) {
    const argv = ['--import', FAULT, STORAGE, 'convert', ...args.split(' ').filter(Boolean)];
    return this.run(process.execPath, argv, { input, env: { FAULT: fault, ...env } });
  }

  async build(folder) {
    const { status, stdout, stderr } = await this.run('kubectl', ['kustomize', folder]);
    expect(status, stderr).toBe(0);
    return stdout;
  }

  /** Converts in place, and returns what was printed and the objects that each folder then builds, by kind. */
  async converted(folders, flags = '') {
    const { status, stderr } = await this.convert(
      `${folders.map((each) => `-k ${each}`).join(' ')} --in-place ${flags}`,
    );
    expect(status, stderr).toBe(0);
    expect(stderr).not.toContain('without comments');
    const builds = {};
    for (const folder of folders) {
      const objects = objectsOf(await this.build(folder));
      builds[folder] = { objects, ...Object.fromEntries(objects.map((object) => [object.kind, object])) };
    }
    return { stderr, ...builds };
  }
}

export const test = base.extend({
  // eslint-disable-next-line no-empty-pattern
  repository: async ({}, use) => {
    const repository = new Repository();
    await use(repository);
    fs.rmSync(repository.root, { recursive: true });
  },
});
