const RELEASE_HEADER = /^NAME: (.*?)\r?\nLAST DEPLOYED: .*\r?\n(?:NAMESPACE: (.*?)\r?$)?/m;

/** What `helm upgrade --dry-run` prints beside the manifests. */
export interface HelmOutput {
  release: string;
  namespace?: string;
  hooks: string;
}

/**
 * Takes the manifests out of what `helm upgrade --dry-run` prints, and sets its status, hooks and notes aside. The lines
 * above the manifests are left blank, so that an error gives the right line number. Other text is returned unchanged.
 */
export function splitHelmOutput(whole: string): { text: string; helm?: HelmOutput } {
  const heading = /^MANIFEST:\r?$/m.exec(whole);
  const head = whole.slice(0, heading?.index ?? 0);
  const [, release, namespace] = RELEASE_HEADER.exec(head) ?? [];
  if (!heading || release === undefined) return { text: whole };
  const start = heading.index + heading[0].length;
  const [manifests = ''] = whole.slice(start).split(/^NOTES:\r?$/m, 1);
  const [, hooks = ''] = head.split(/^HOOKS:\r?$/m);
  return {
    text: whole.slice(0, start).replace(/[^\n]+/g, '') + manifests,
    helm: { release, namespace, hooks },
  };
}
