import { stringify } from 'yaml';

interface Platform {
  selector: object;
  uri: string;
  sha256: string;
  files?: { from: string; to: string }[];
  bin: string;
}

export function krewManifest(
  { version, description }: { version: string; description: string },
  platform: Platform,
  caveats: string,
): string {
  return stringify({
    apiVersion: 'krew.googlecontainertools.github.com/v1alpha2',
    kind: 'Plugin',
    metadata: { name: 'storage' },
    spec: {
      version: `v${version}`,
      shortDescription: 'Migrate workloads and volumes with their data',
      description: `${description}.`,
      caveats,
      platforms: [platform],
    },
  });
}
