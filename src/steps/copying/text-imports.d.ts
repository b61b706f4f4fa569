// Importing one of these files gives its text. scripts/bundle-options.ts and test/text-imports.ts make it so.

declare module '*.sh' {
  const text: string;
  export default text;
}

declare module '*.awk' {
  const text: string;
  export default text;
}
