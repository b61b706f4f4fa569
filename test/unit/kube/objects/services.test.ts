import { expect, test } from 'vitest';
import { immutableServiceChanges } from '../../../../src/kube/objects/services.ts';

const PLAIN = { clusterIP: '10.0.0.1', clusterIPs: ['10.0.0.1'], ipFamilies: ['IPv4'], type: 'ClusterIP' };
const HEADLESS = { ...PLAIN, clusterIP: 'None', clusterIPs: ['None'] };
const BALANCER = { ...PLAIN, type: 'LoadBalancer', healthCheckNodePort: 30001 };

test.each([
  [PLAIN, {}, []],
  [PLAIN, { clusterIP: '', type: 'NodePort' }, []],
  [PLAIN, { clusterIP: '10.0.0.1' }, []],
  [PLAIN, { clusterIPs: ['10.0.0.2'] }, ['clusterIP']],
  [PLAIN, { clusterIP: 'None' }, ['clusterIP']],
  [HEADLESS, { clusterIP: 'None' }, []],
  [HEADLESS, {}, ['clusterIP']],
  [HEADLESS, { type: 'ExternalName' }, []],
  [PLAIN, { ipFamilies: ['IPv4', 'IPv6'] }, []],
  [PLAIN, { ipFamilies: ['IPv6', 'IPv4'] }, ['ipFamilies']],
  [PLAIN, { type: 'LoadBalancer', loadBalancerClass: 'own' }, []],
  [BALANCER, { type: 'LoadBalancer', loadBalancerClass: 'own' }, ['loadBalancerClass']],
  [BALANCER, { type: 'LoadBalancer', healthCheckNodePort: 30002 }, ['healthCheckNodePort']],
])('from %j to %j, only a new Service can get %j', (live, wanted, fields) => {
  expect(immutableServiceChanges({ spec: live }, { spec: wanted })).toEqual(fields);
});
