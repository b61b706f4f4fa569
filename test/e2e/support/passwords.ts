/** Each password of the tests has this in it. */
export const MARK = 'S3CRET';

/** Puts a password in each place of a Deployment and its claim where people have one. */
export function withPasswords({ deployment, claims }) {
  const { metadata, spec } = deployment.spec.template;
  const [container] = spec.containers;
  const httpGet = {
    port: 80,
    path: `/health?token=path-${MARK}`,
    httpHeaders: [{ name: 'Authorization', value: `header-${MARK}` }],
  };
  Object.assign(container, {
    command: [...container.command, `command-${MARK}`],
    args: [`--requirepass=arg-${MARK}`],
    env: [{ name: 'PASSWORD', value: `env-${MARK}` }],
    livenessProbe: { httpGet, initialDelaySeconds: 3600 },
    lifecycle: { preStop: { exec: { command: ['true', `hook-${MARK}`] } } },
  });
  metadata.annotations = { 'example.com/scrape-token': `pod-${MARK}` };
  deployment.metadata.annotations = { 'kapp.k14s.io/original': JSON.stringify(deployment) };
  claims[0].metadata.annotations = { 'example.com/encryption-key': `claim-${MARK}` };
}
