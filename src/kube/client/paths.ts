import { apiGroup, KINDS, type Kind } from '../objects/kinds.ts';
import { ignoreStatus } from './api-error.ts';

/** Kinds that only some clusters have, and in differing versions. */
const ADD_ON_GROUP = /(argoproj\.io|fluxcd\.io|keda\.sh|^autoscaling\.k8s\.io|^snapshot\.storage\.k8s\.io)$/;

type Read = <T>(path: string) => Promise<T>;

function root(apiVersion: string): string {
  const encoded = apiVersion.split('/').map(encodeURIComponent).join('/');
  return apiVersion.includes('/') ? `/apis/${encoded}` : `/api/${encoded}`;
}

function join(apiVersion: string, plural: string, namespace?: string, name?: string): string {
  const segments = [
    ...(namespace ? ['namespaces', namespace] : []),
    plural,
    ...(name === undefined ? [] : [name]),
  ];
  return [root(apiVersion), ...segments.map(encodeURIComponent)].join('/');
}

/** Where the API server keeps each kind. */
export class Paths {
  private groups?: Promise<Map<string, string>>;

  constructor(private readonly read: Read) {}

  /** The served version of a kind; undefined for an add-on that is not installed. */
  async apiVersion(kind: Kind): Promise<string | undefined> {
    const group = apiGroup(KINDS[kind].apiVersion);
    if (!ADD_ON_GROUP.test(group)) return KINDS[kind].apiVersion;
    this.groups ??= this.read<{ groups: { name: string; preferredVersion: { groupVersion: string } }[] }>(
      '/apis',
    ).then(
      ({ groups }) =>
        new Map(groups.map(({ name, preferredVersion }) => [name, preferredVersion.groupVersion])),
    );
    return (await this.groups).get(group);
  }

  async of(kind: Kind, namespace?: string, name?: string): Promise<string> {
    const { apiVersion, plural, namespaced } = KINDS[kind];
    return join(
      (await this.apiVersion(kind)) ?? apiVersion,
      plural,
      namespaced ? namespace : undefined,
      name,
    );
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
