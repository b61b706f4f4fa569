import { convertFiles } from '../../../../src/commands/convert/plan.ts';
import { objectsIn, parseManifest } from '../../../../src/yaml/read.ts';
import { toYaml } from '../../../../src/yaml/write.ts';

export const object = (apiVersion, kind, name, spec) => ({ apiVersion, kind, metadata: { name }, spec });

export const claim = (name = 'disk', spec = {}) =>
  object('v1', 'PersistentVolumeClaim', name, {
    accessModes: ['ReadWriteOnce'],
    resources: { requests: { storage: '1Gi' } },
    ...spec,
  });

export const pod = (claimName = 'disk', volume = 'data') => ({
  containers: [{ name: 'app', image: 'app', volumeMounts: [{ name: volume, mountPath: '/data' }] }],
  volumes: [{ name: volume, persistentVolumeClaim: { claimName } }],
});

export const deployment = (name = 'app', spec = pod()) =>
  object('apps/v1', 'Deployment', name, {
    selector: { matchLabels: { app: name } },
    template: { metadata: { labels: { app: name } }, spec },
  });

export const withMetadata = (base, metadata) => ({ ...base, metadata: { ...base.metadata, ...metadata } });

export const stream = (...objects) => objects.map((each) => toYaml(each)).join('---\n');

/** Converts one file, and reads the result back. */
export function convert(source, options = {}) {
  const plan = convertFiles([parseManifest('app.yaml', Buffer.from(source))], options);
  const text = plan.rewrites[0]?.text;
  const objects = text === undefined ? [] : objectsIn([parseManifest('converted.yaml', Buffer.from(text))]);
  const ids = plan.findings.map(({ id }) => id);
  return { ...plan, text, objects, ids, find: (kind) => objects.find((each) => each.kind === kind) };
}
