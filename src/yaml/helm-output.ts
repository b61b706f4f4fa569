const RELEASE_HEADER = /^NAME: .*\r?\nLAST DEPLOYED: /m;

/**
 * Takes the manifests out of what `helm upgrade --dry-run` prints, and drops its status, hooks and notes. The lines
 * above the manifests are left blank, so that an error gives the right line number. Other text is returned unchanged.
 */
export function manifestsOfHelmOutput(text: string): string {
  const heading = /^MANIFEST:\r?$/m.exec(text);
  if (!heading || !RELEASE_HEADER.test(text.slice(0, heading.index))) return text;
  const start = heading.index + heading[0].length;
  const [manifests = ''] = text.slice(start).split(/^NOTES:\r?$/m, 1);
  return text.slice(0, start).replace(/[^\n]+/g, '') + manifests;
}
