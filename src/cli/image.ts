import { UsageError } from '../lib/errors.ts';

/** Stands in for `--image` in every command that has the flag; see `withImageVariable`. */
export const IMAGE_VARIABLE = 'KUBECTL_STORAGE_IMAGE';

export function validImage(image: string, source = '--image'): string {
  if (/^\w[\w./:@-]{0,511}$/.test(image)) return image;
  throw new UsageError(`${source} ${JSON.stringify(image)} is not the name of an image.`, [
    'Write it like registry.example.com/tools/rsync:3.4.',
  ]);
}

export function imageInEnvironment(): string | undefined {
  const image = process.env[IMAGE_VARIABLE];
  return image ? validImage(image, IMAGE_VARIABLE) : undefined;
}
