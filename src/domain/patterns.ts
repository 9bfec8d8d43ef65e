/** A star, or a test of one character. */
type Token = '*' | ((character: string) => boolean);

function inSet(members: string[], character: string): boolean {
  const code = (text = ''): number => text.codePointAt(0) ?? 0;
  for (let at = 0; at < members.length;) {
    const isRange = members[at + 1] === '-' && at + 2 < members.length;
    if (code(members[at]) <= code(character) && code(character) <= code(members[isRange ? at + 2 : at])) return true;
    at += isRange ? 3 : 1;
  }
  return false;
}

function tokenOf(text: string): Token {
  const [first, ...rest] = [...text];
  if (text === '*') return '*';
  if (rest.length === 0) return (character) => first === '?' || character === first;
  const isNegated = rest[0] === '!';
  const members = rest.slice(Number(isNegated), -1);
  return (character) => inSet(members, character) !== isNegated;
}

/** Goes back only to the last star, so no pattern takes longer than its length times the path's. */
function matchesTokens(tokens: Token[], characters: string[]): boolean {
  let [next, position, afterStar, starPosition] = [0, 0, -1, 0];
  while (position < characters.length) {
    const token = tokens[next];
    if (token === '*') [afterStar, starPosition] = [++next, position];
    else if (token?.(characters[position] ?? '')) [next, position] = [next + 1, position + 1];
    else if (afterStar < 0) return false;
    else [next, position] = [afterStar, ++starPosition];
  }
  return tokens.slice(next).every((token) => token === '*');
}

/** Whether a path matches any of the patterns, read as `huggingface_hub` reads them: `*` and `?` also match `/`. */
export function pathMatcher(patterns: readonly string[]): (path: string) => boolean {
  const compiled = patterns.map((pattern) => {
    const normal = pattern.replaceAll('\\', '/').replace(/\/$/, '/*');
    return (normal.match(/\[(?:!.|[^!])[^\]]*\]|./gsu) ?? []).map(tokenOf);
  });
  return (path) => compiled.some((tokens) => matchesTokens(tokens, [...path]));
}
