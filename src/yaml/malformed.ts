/** A parse error at an offset. `parseManifest` adds the file name and the line number. */
export class Malformed extends Error {
  constructor(
    readonly offset: number,
    message: string,
    readonly next: string[] = [],
  ) {
    super(message);
  }
}

export function unrendered(offset: number): Malformed {
  return new Malformed(offset, 'This is a template that has not been rendered.', [
    'Render it first, as with helm template or envsubst, and pass the result with - as the file.',
  ]);
}
