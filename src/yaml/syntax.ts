import { Composer, CST, Lexer, Parser, type ParsedNode, type YAMLError } from 'yaml';
import { LIMITS } from './limits.ts';
import { Malformed, unrendered } from './malformed.ts';

/**
 * kubectl accepts any indentation on the later lines of `[…]`, `{…}` and quoted text, and real manifests rely on that:
 *
 *     command: [
 *     "sh", "-c", "date"]
 *
 * The yaml library accepts this only at the top level of a document, and has no option for it. So a new lexer is
 * started at each such value. Measured on 4,500 documents, that adds under a tenth to the time, and no memory.
 */
function* lexemesOf(text: string, parser: Parser): Generator<string> {
  let lexemes = new Lexer().lex(text);
  let previous = '';
  let newOnThisLine = false;
  for (let next = lexemes.next(); !next.done; next = lexemes.next()) {
    const lexeme = next.value;
    if (!newOnThisLine && previous !== CST.SCALAR && maySpanLines(lexeme, text, parser)) {
      lexemes = new Lexer().lex(text.slice(parser.offset));
      // Skips the new lexer's start-of-document marker.
      lexemes.next();
      newOnThisLine = true;
    } else {
      yield (previous = lexeme);
      if (lexeme.endsWith('\n')) newOnThisLine = false;
    }
  }
}

/** Whether the lexeme starts an outermost bracket, or quoted text that reaches the end of a line. */
function maySpanLines(lexeme: string, text: string, { offset, stack }: Parser): boolean {
  const opens = /^["']/.test(lexeme)
    ? /[\r\n]/.test(text.charAt(offset + lexeme.length))
    : /^[[{]$/.test(lexeme);
  return opens && !stack.some(({ type }) => type === 'flow-collection');
}

export function tooDeep(offset: number): Malformed {
  return new Malformed(offset, `Values are nested more than ${LIMITS.depth} deep, which is the limit.`);
}

function* tokensOf(text: string): Generator<CST.Token> {
  const parser = new Parser();
  let count = 0;
  for (const lexeme of lexemesOf(text, parser)) {
    yield* parser.next(lexeme);
    // The stack also holds the document and the scalar being read.
    if (parser.stack.length > LIMITS.depth + 2) throw tooDeep(parser.offset);
    if (++count > LIMITS.tokens) {
      throw new Malformed(0, `This document has more than ${LIMITS.tokens} tokens, which is the limit.`, [
        'Split it into several documents.',
      ]);
    }
  }
  yield* parser.end();
}

const TEMPLATE_ACTION = /^[^#"'\n]*?(\{\{|\{%)/m;

const STRAY_TEXT: [RegExp, string][] = [
  [/^<{7} /m, 'A merge conflict has not been resolved.'],
  [/^```/m, 'This is a Markdown code fence. Remove it.'],
  [/^\/[/*]/m, 'Neither YAML nor JSON has comments of this form. Remove the comment.'],
];

function explain(text: string, { code, message, pos: [offset] }: YAMLError): Malformed {
  const lineStart = text.lastIndexOf('\n', offset - 1) + 1;
  const [line = ''] = text.slice(lineStart).split('\n', 1);
  const action = TEMPLATE_ACTION.exec(text);
  if (/\{\{|\{%/.test(line) || (action && action.index <= offset)) return unrendered(action?.index ?? offset);
  for (const [pattern, cause] of STRAY_TEXT) {
    if (pattern.test(text)) return new Malformed(text.search(pattern), cause);
  }
  if (line.includes('\u00a0'))
    return new Malformed(offset, 'This line has a no-break space. Replace it with an ordinary space.');
  const next = code === 'TAB_AS_INDENT' ? ['Indent with spaces.'] : [];
  return new Malformed(offset, `This is not valid YAML: ${message.slice(0, 200)}.`, next);
}

/**
 * The syntax tree of one document. Every scalar is left as text, because `Values` decides its type as kubectl does.
 */
export function parseSyntax(source: string): ParsedNode | null {
  const text = source.endsWith('\n') ? source : `${source}\n`;
  const composer = new Composer({ schema: 'failsafe', uniqueKeys: false, keepSourceTokens: true });
  const [document, another] = composer.compose(tokensOf(text), true, text.length);
  // kubectl accepts a comment directly after a quote or a bracket, with no space between.
  const fault = document?.errors.find(({ code, pos }) => !(code === 'MISSING_CHAR' && text[pos[0]] === '#'));
  if (fault) throw explain(text, fault);
  if (another) {
    throw new Malformed(another.range[0], 'kubectl would ignore this, since no --- line comes before it.', [
      'Put --- on a line of its own above it.',
    ]);
  }
  return document?.contents ?? null;
}
