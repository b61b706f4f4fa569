// Reads from the source which findings there are.
import { readdirSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import ts from 'typescript';
import { CHECKOUT } from '../../../lab/tools/plugin.ts';

const SEVERITY = /^(error|warning|info)$|\? (error|warning|info) : (error|warning|info)\)?$/;

export function filesUnder(folder, ending) {
  return readdirSync(join(CHECKOUT, folder), { recursive: true })
    .filter((name) => name.endsWith(ending))
    .map((name) => ({ name, text: readFileSync(join(CHECKOUT, folder, name), 'utf8') }));
}

function nodesOf(root) {
  const nodes = [root];
  for (const node of nodes) node.forEachChild((child) => void nodes.push(child));
  return nodes;
}

/**
 * Each `error(id, object, message, fix)` or `wrapper(error, id, …)` of a parsed file, as its id and the arguments that
 * may become its fix. An id that cannot be read here is an error.
 */
function findingsIn(file) {
  const nodes = nodesOf(file);
  const declarationsOf = (node) =>
    nodes.filter((one) => ts.isVariableDeclaration(one) && one.name.getText() === node.getText());
  const makesFinding = (callee) =>
    [callee, ...(ts.isIdentifier(callee) ? declarationsOf(callee) : [])].some((one) =>
      SEVERITY.test(one.getText()),
    );
  const valuesOf = (node) => {
    if (ts.isStringLiteralLike(node)) return [node.text];
    if (ts.isConditionalExpression(node)) return [node.whenTrue, node.whenFalse].flatMap(valuesOf);
    const constants = declarationsOf(node);
    if (constants.length === 0)
      throw new Error(`Write the id ${node.getText()} in ${file.fileName} as a literal.`);
    return constants.flatMap(({ initializer }) => valuesOf(initializer));
  };
  return nodes.filter(ts.isCallExpression).flatMap(({ expression, arguments: all }) => {
    const [first, second] = all;
    const fix = all.filter((one, index) => index >= 3 || ts.isSpreadElement(one));
    if (makesFinding(expression)) return valuesOf(first).map((id) => ({ id, fix }));
    // A wrapper can add any fix, so the whole call stands for it.
    const isWrapped = second && ts.isStringLiteral(second) && SEVERITY.test(first.getText());
    return isWrapped ? [{ id: second.text, fix: [second.parent] }] : [];
  });
}

const makesFindings = ({ text }) => text.includes("/findings.ts'");

export function findingIds() {
  return filesUnder('src', '.ts')
    .filter(makesFindings)
    .flatMap(({ name, text }) =>
      findingsIn(ts.createSourceFile(`src/${name}`, text, ts.ScriptTarget.Latest, true)),
    )
    .map(({ id }) => id);
}

/**
 * The findings that can print a command: those whose fix is not, by its type, only text. `rewriters` are the files that
 * put such a fix into a finding that was made elsewhere, as `{ ...finding, fix }`.
 */
export function findingsWithCommands() {
  const root = join(CHECKOUT, 'src');
  const paths = filesUnder('src', '.ts').map(({ name }) => join(root, name));
  // Leaving the packages out saves half of the time. What comes from them is then `any`, which counts as a command.
  const program = ts.createProgram(paths, {
    strict: true,
    noResolve: true,
    types: [],
    lib: ['lib.es2023.d.ts'],
    module: ts.ModuleKind.NodeNext,
  });
  const checker = program.getTypeChecker();
  const isText = (type) => {
    if (type.isUnion()) return type.types.every(isText);
    if (checker.isArrayType(type) || checker.isTupleType(type))
      return checker.getTypeArguments(type).every(isText);
    return (type.flags & (ts.TypeFlags.StringLike | ts.TypeFlags.Undefined | ts.TypeFlags.Never)) !== 0;
  };
  const mayBeCommand = (node) => !isText(checker.getTypeAtLocation(node));
  const setsFix = (node) =>
    ts.isObjectLiteralExpression(node) &&
    node.properties.some(ts.isSpreadAssignment) &&
    node.properties.some((one) => one.name?.getText() === 'fix' && mayBeCommand(one));
  const files = paths.map((path) => program.getSourceFile(path));
  const findings = files.filter(makesFindings).flatMap(findingsIn);
  return {
    ids: new Set(findings.filter(({ fix }) => fix.some(mayBeCommand)).map(({ id }) => id)),
    rewriters: files
      .filter((file) => /\bfix\b/.test(file.text) && nodesOf(file).some(setsFix))
      .map(({ fileName }) => relative(root, fileName)),
  };
}
