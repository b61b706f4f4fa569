const RELEASE_HEADER = /^NAME: .*\r?\nLAST DEPLOYED: /m;

/**
 * The manifests in what `helm upgrade --dry-run` prints, which also has the release's status, hooks and notes. They
 * stay on their lines, so that an error names the right one. Any other text is returned as it is.
 */
export function manifestsOfHelmOutput(text: string): string {
  const heading = /^MANIFEST:\r?$/m.exec(text);
  if (!heading || !RELEASE_HEADER.test(text.slice(0, heading.index))) return text;
  const start = heading.index + heading[0].length;
  const [manifests = ''] = text.slice(start).split(/^NOTES:\r?$/m, 1);
  return text.slice(0, start).replace(/[^\n]+/g, '') + manifests;
}
