// The part of CEL that comparisons can say: {subject, operator, value}, all joined by && or all by ||.
const TEXT = String.raw`"(?:\\.|[^"\\])*"|'[^'\\]*'`;
const NUMBER = String.raw`-?(?:0|[1-9]\d*)(?:\.\d+)?`;
const LITERAL = `${TEXT}|${NUMBER}|true|false`;
const SUBJECT = String.raw`(?<subject>(?:args|user|agent)(?:\.[A-Za-z_]\w*)+|args\["[^"\\]*"\])`;
const VALUE = `(?<value>${LITERAL})`;
const VALUES = String.raw`\[\s*(?<value>(?:${LITERAL})(?:\s*,\s*(?:${LITERAL}))*)\s*\]`;
const RESERVED = /^(true|false|null|in|as|break|const|continue|else|for|function|if|import|let|loop|package|namespace|return|var|void|while)$/;

// S is the subject, V a value and L a list of values.
const SHAPES = {
  "==": "S == V",
  "!=": "S != V",
  ">": "S > V",
  ">=": "S >= V",
  "<": "S < V",
  "<=": "S <= V",
  in: "S in L",
  "not in": "!(S in L)",
  startsWith: "S.startsWith(V)",
  contains: "S.contains(V)",
  holds: "V in S",
  lacks: "!(V in S)",
  has: "has(S)",
  "has not": "!has(S)",
};
const PATTERNS = Object.entries(SHAPES).map(([operator, shape]) => {
  const spaced = shape.replace(/[().]/g, "\\$&").replace(" in ", "\\s+in\\s+").replaceAll(" ", "\\s*");
  const pattern = spaced.replace(/\b[SVL]\b|(?<=\\s[*+])[SVL]/g, (part) => ({ S: SUBJECT, V: VALUE, L: VALUES })[part]);
  return [operator, new RegExp(`^${pattern}$`)];
});

export const takesValue = (operator) => /\b[VL]\b/.test(SHAPES[operator]);
export const argument = (name) => (/^[A-Za-z_]\w*$/.test(name) && !RESERVED.test(name) ? `args.${name}` : `args[${JSON.stringify(name)}]`);

export function operatorsFor(type, subject) {
  const given = subject.endsWith("]") ? [] : ["has", "has not"];
  if (type.endsWith("[]")) return ["holds", "lacks", ...given];
  if (type === "boolean") return ["==", ...given];
  if (type === "object") return given;
  const order = [">", ">=", "<", "<="];
  if (type === "integer" || type === "number") return [...order, "==", "!=", "in", "not in", ...given];
  return ["==", "!=", "in", "not in", "startsWith", "contains", ...order, ...given];
}

// A value that does not fit its type is left bare, for the server to refuse: quoted, it would never match.
function literal(text, type) {
  const isBare = type ? !type.startsWith("string") : new RegExp(`^(${NUMBER}|true|false)$`).test(text);
  return isBare ? text.trim() : JSON.stringify(text);
}

function literals(operator, value, type) {
  const values = SHAPES[operator].includes("L") ? value.split(/[,，、]/).map((each) => each.trim()) : [value];
  return values.map((each) => literal(each, type === "[]" ? "" : type));
}

export function write(comparisons, joiner, typeOf) {
  const written = comparisons.map(({ subject, operator, value }) => {
    // With no value it stays unfinished, and is refused.
    const values = value === "" ? "" : literals(operator, value, typeOf(subject)).join(", ");
    return SHAPES[operator].replace(/\b[SVL]\b/g, (part) => ({ S: subject, V: values, L: `[${values || "?"}]` })[part]);
  });
  return written.join(` ${joiner} `);
}

// Null unless writing the comparisons again would mean just the same.
export function read(source, typeOf) {
  const pieces = source.trim().split(new RegExp(`(${TEXT}|&&|\\|\\|)`));
  const joiners = new Set(pieces.filter((piece) => piece === "&&" || piece === "||"));
  const parts = pieces.map((piece) => (joiners.has(piece) ? "\0" : piece)).join("").split("\0");
  const comparisons = source.trim() ? parts.map((part) => readComparison(part.trim(), typeOf)) : [];
  return joiners.size < 2 && comparisons.every(Boolean) ? { comparisons, joiner: [...joiners][0] ?? "&&" } : null;
}

function readComparison(source, typeOf) {
  for (const [operator, pattern] of PATTERNS) {
    const { subject, value: given } = pattern.exec(source)?.groups ?? {};
    if (!subject) continue;
    if (!given) return { subject, operator, value: "" };
    try {
      const found = given.match(new RegExp(LITERAL, "g")).map((each) => (each[0] === "'" ? JSON.stringify(each.slice(1, -1)) : each));
      const value = found.map((each) => (each[0] === '"' ? JSON.parse(each) : each)).join(", ");
      const same = value && !/[\r\n]/.test(value) && literals(operator, value, typeOf(subject)).join() === found.join();
      return same ? { subject, operator, value } : null;
    } catch {
      return null; // an escape that CEL has and JSON lacks
    }
  }
  return null;
}
