import { isRecord } from '../../lib/json.ts';
import { quantity } from './quantity.ts';

// The API server fills in defaults for fields that a manifest leaves out. To compare a manifest with a live object,
// remove the defaults from both.

const PROBE = '(liveness|readiness|startup)Probe';
/** Default values. Each key is a pattern for the end of a field's path, without list indexes. */
const DEFAULTS = Object.entries({
  '^spec.dnsPolicy': 'ClusterFirst',
  '^spec.restartPolicy': 'Always',
  '^spec.schedulerName': 'default-scheduler',
  '^spec.terminationGracePeriodSeconds': 30,
  '^spec.host(Network|PID|IPC)': false,
  'ontainers.terminationMessagePath': '/dev/termination-log',
  'ontainers.terminationMessagePolicy': 'File',
  'ontainers.(stdin|tty)': false,
  'ports.protocol': 'TCP',
  'httpGet.scheme': 'HTTP',
  'httpGet.path': '/',
  [`${PROBE}.initialDelaySeconds`]: 0,
  [`${PROBE}.(timeoutSeconds|successThreshold)`]: 1,
  [`${PROBE}.periodSeconds`]: 10,
  [`${PROBE}.failureThreshold`]: 3,
  'fieldRef.apiVersion': 'v1',
  'resourceFieldRef.divisor': '0',
  'serviceAccountToken.expirationSeconds': 3600,
  '.defaultMode': 0o644,
  '.readOnly': false,
  'spec.volumeMode': 'Filesystem',
}).map(([path, value]) => ({ path: new RegExp(`${path}$`), value }));
const QUANTITY = /(resources\.(requests|limits)\..+|\.sizeLimit)$/;

function defaultPullPolicy(image: string): string {
  const isPinned = /:[^/]+$/.test(image) && !/:latest(@|$)/.test(image);
  return isPinned ? 'IfNotPresent' : 'Always';
}

function saysNothing(path: string, value: unknown, parent: Record<string, unknown>): boolean {
  if (path.endsWith('.imagePullPolicy')) return value === defaultPullPolicy(String(parent.image));
  if (path === 'spec.serviceAccount') return value === parent.serviceAccountName;
  // An empty string equals an absent field, except in `storageClassName`: there '' means no class, and absent means the
  // default class.
  if (value === '') return !path.endsWith('.storageClassName');
  if (typeof value === 'object') return Object.keys(value ?? {}).length === 0;
  return value === undefined || DEFAULTS.some((known) => known.value === value && known.path.test(path));
}

/** A pod template or claim template without its defaults and empty fields, and with quantities as numbers. */
export function withoutDefaults(value: unknown, path = ''): unknown {
  if (Array.isArray(value)) return value.map((item) => withoutDefaults(item, path));
  if (!isRecord(value)) return QUANTITY.test(path) ? quantity(String(value)) : value;
  const fields = Object.entries(value).flatMap(([key, inner]) => {
    const innerPath = path ? `${path}.${key}` : key;
    const lean = inner === null ? undefined : withoutDefaults(inner, innerPath);
    return saysNothing(innerPath, lean, value) ? [] : [[key, lean]];
  });
  return Object.fromEntries(fields);
}
