/** A fault at an offset in some text. Whoever knows the file turns it into a message with a line. */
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

export function lineAt(text: string, offset: number): number {
  return (text.slice(0, offset).match(/\n/g)?.length ?? 0) + 1;
}
