import { isRecord, sameJson } from '../lib/json.ts';
import { isHelmPreamble, readDocuments, type ManifestDocument, type ManifestFile } from './documents.ts';
import { editDocument, type Successors } from './edit.ts';
import { isKustomization } from './kustomize.ts';
import { commentsOf, lineEndOf, spliced, Style, type Splice } from './layout.ts';
import { Malformed } from './malformed.ts';
import { splitDocuments } from './split.ts';
import { toJson, toYaml } from './write.ts';

export interface Rewrite {
  file: ManifestFile;
  text: string;
  /** Every object of the file was removed. */
  emptied: boolean;
  /** A document could not be edited in place, and was rewritten without its comments. */
  reformatted: boolean;
}

const listOf = (items: unknown[]): object => ({ apiVersion: 'v1', kind: 'List', items });

/** The replacements of an object or a List. Records a List's replacement in `successors`. */
function replacementsOf(value: unknown, successors: Map<unknown, unknown[]>): unknown[] {
  const given = successors.get(value);
  if (given) return given;
  if (!isRecord(value) || !Array.isArray(value.items)) return [value];
  const list = { ...value, items: value.items.flatMap((item) => replacementsOf(item, successors)) };
  successors.set(value, [list]);
  return [list];
}

function parsesTo(text: string, value: unknown, { partial }: ManifestFile): boolean {
  try {
    return sameJson(readDocuments(text, !partial)[0]?.value, value);
  } catch (cause) {
    if (cause instanceof Malformed) return false;
    throw cause;
  }
}

/** Unindented comments are kept: they may be the file's licence, or mark a region of it. */
function removal(text: string, { separator, start, end, format }: ManifestDocument): Splice {
  if (format === 'json') return { start, end, text: '' };
  const comments = (text.slice(start, end).match(/^#.*/gm) ?? []).map((line) => line + lineEndOf(text));
  return { start: comments.length > 0 ? start : separator, end, text: comments.join('') };
}

function rewriteDocument(
  file: ManifestFile,
  document: ManifestDocument,
  given: Successors,
): Splice & { reformatted?: boolean } {
  const { text, partial } = file;
  const { start, end, format, value, objects } = document;
  const successors = new Map<unknown, unknown[]>(
    partial ? given : objects.map((object) => [object, given.get(object) ?? [object]]),
  );
  const [after, ...added] = replacementsOf(value, successors);
  if (after === undefined) return removal(text, document);
  const source = text.slice(start, end);
  const plain = source.endsWith('\n') ? source : source + lineEndOf(text);
  const style = new Style(plain);
  const lines = (object: unknown): string => style.yamlLines(object).join(style.lineEnd) + style.lineEnd;

  if (Array.isArray(after) && !Array.isArray(value)) {
    // A merge patch that becomes a JSON patch is rewritten whole. Its comments are kept above the new text.
    const comments = commentsOf(plain).map((comment) => comment + style.lineEnd);
    return { start, end, text: format === 'json' ? style.json(after) : comments.join('') + lines(after) };
  }
  const edited = editDocument(plain, value, after, successors);
  // Parsing the result again guards against an unusual layout in which the edit changes the meaning.
  const reformatted = !parsesTo(edited, after, file);
  let body: string;
  if (format === 'yaml') {
    body = [reformatted ? lines(after) : edited, ...added.map(lines)].join(`---${style.lineEnd}`);
  } else if (added.length > 0) {
    // Two objects side by side would no longer be a JSON file.
    body = style.json(listOf([reformatted ? after : JSON.parse(edited), ...added]));
  } else {
    body = reformatted ? style.json(after) : edited.trimEnd();
  }
  return { start, end, reformatted, text: body };
}

/**
 * The file with some objects replaced, and every other byte unchanged. For a file of a kustomization, the keys of
 * `successors` may also be whole documents, or items of any list.
 */
export function rewrite(file: ManifestFile, successors: Successors): Rewrite {
  const objects = file.documents.flatMap((document) => document.objects);
  const emptied = objects.length > 0 && objects.every((object) => successors.get(object)?.length === 0);
  const splices = file.documents
    .filter(({ value, objects }) => [value, ...objects].some((each) => successors.has(each)))
    .map((document) => rewriteDocument(file, document, successors));
  let text = spliced(file.text, splices);
  if (emptied && text.trim() === '') {
    const json = file.documents.some(({ format }) => format === 'json');
    text = json
      ? toJson(listOf([]))
      : "# The claims that were here are now a StatefulSet's volumeClaimTemplates.";
    text += lineEndOf(file.text);
  }
  return { file, text, emptied, reformatted: splices.some(({ reformatted }) => reformatted) };
}

export function changedFiles(rewrites: Rewrite[]): Rewrite[] {
  return rewrites.filter(({ file, text }) => text !== file.text);
}

/** A file's text for a YAML stream, where JSON objects also need a `---` between them. */
function asDocuments(text: string): string {
  const spans = splitDocuments(text);
  if (spans.every(({ json }) => json === undefined)) return text;
  return spans
    .map(({ json, start, end }) => (json === undefined ? text.slice(start, end) : toYaml(json)))
    .join('---\n');
}

/** The files as one stream that kubectl can apply. A single file keeps its form. */
export function concatenate(rewrites: Rewrite[]): string {
  const texts = rewrites
    .filter(({ file, emptied }) => !emptied && !isKustomization(file.path))
    .map(({ file: { documents }, text }) => {
      const [first] = documents;
      return first && isHelmPreamble(first.value) ? text.slice(first.end) : text;
    });
  if (texts.length === 1) return texts.join('');
  return texts
    .map(asDocuments)
    .filter((text) => text.trim() !== '')
    .map((text, index) => {
      const lineEnd = text.includes('\r\n') ? '\r\n' : '\n';
      const separator = index === 0 || text.startsWith('---') ? '' : `---${lineEnd}`;
      return separator + text + (text.endsWith('\n') ? '' : lineEnd);
    })
    .join('');
}
