import { apiGroup, KINDS, type Kind } from '../objects/kinds.ts';
import { ignoreStatus } from './api-error.ts';

/** Whether only some clusters serve the API group, and in differing versions. */
function isAddOn(group: string): boolean {
  if (group === 'autoscaling.k8s.io' || group === 'snapshot.storage.k8s.io') return true;
  return group.includes('.') && !group.endsWith('.k8s.io');
}

type Read = <T>(path: string) => Promise<T>;
type ApiGroupList = { groups: { name: string; preferredVersion: { groupVersion: string } }[] };

function root(apiVersion: string): string {
  const encoded = apiVersion.split('/').map(encodeURIComponent).join('/');
  return apiVersion.includes('/') ? `/apis/${encoded}` : `/api/${encoded}`;
}

function join(apiVersion: string, plural: string, namespace?: string, name?: string): string {
  const segments = namespace ? ['namespaces', namespace, plural] : [plural];
  if (name !== undefined) segments.push(name);
  return [root(apiVersion), ...segments.map(encodeURIComponent)].join('/');
}

/** The URL paths of kinds and objects. */
export class Paths {
  private discovery?: Promise<ApiGroupList>;

  constructor(private readonly read: Read) {}

  /** The served version of a kind; undefined for an add-on that is not installed. */
  async apiVersion(kind: Kind): Promise<string | undefined> {
    const group = apiGroup(KINDS[kind].apiVersion);
    if (kind === 'VolumeAttributesClass') return this.firstServing(kind, [`${group}/v1`, `${group}/v1beta1`]);
    if (kind === 'PrometheusAgent') return this.firstServing(kind, [`${group}/v1`, `${group}/v1alpha1`]);
    if (!isAddOn(group)) return KINDS[kind].apiVersion;
    this.discovery ??= this.read<ApiGroupList>('/apis');
    return (await this.discovery).groups.find(({ name }) => name === group)?.preferredVersion.groupVersion;
  }

  /** For a kind that is newer than its API group, whose preferred version may therefore lack it. */
  private async firstServing(kind: Kind, apiVersions: string[]): Promise<string | undefined> {
    for (const apiVersion of apiVersions)
      if (await this.discover({ apiVersion, kind, name: '' })) return apiVersion;
    return undefined;
  }

  async of(kind: Kind, namespace?: string, name?: string): Promise<string> {
    const { apiVersion, plural, namespaced } = KINDS[kind];
    const served = (await this.apiVersion(kind)) ?? apiVersion;
    return join(served, plural, namespaced ? namespace : undefined, name);
  }

  /** The path of an object of any kind; undefined if the kind is not served. */
  async discover(
    object: { apiVersion: string; kind: string; name: string },
    namespace?: string,
  ): Promise<string | undefined> {
    type Resources = { resources: { name: string; kind: string; namespaced: boolean }[] };
    const served = await ignoreStatus([404], this.read<Resources>(root(object.apiVersion)));
    const resource = served?.resources.find(({ kind, name }) => kind === object.kind && !name.includes('/'));
    return (
      resource &&
      join(object.apiVersion, resource.name, resource.namespaced ? namespace : undefined, object.name)
    );
  }
}
