/** Controls other than tab and newline, and characters that reorder, break or hide the text around them. */
const UNSAFE = /((?![\t\n])[\p{Cc}\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff\u{e0000}-\u{e007f}])/u;
const EACH_UNSAFE = new RegExp(UNSAFE, "gu");

const spell = (character: string) => (character === "\r" ? "\\r" : `\\u{${character.codePointAt(0)?.toString(16)}}`);

/** An agent's text, with each unsafe character spelled out. */
export function Visible({ text }: { text: string }) {
  const parts = text.split(UNSAFE);
  if (parts.length === 1) return <>{text}</>;
  return <>{parts.map((part, index) => (index % 2 ? <mark class="unsafe">{spell(part)}</mark> : part))}</>;
}

/** The same on one line, for where only a string will do. */
export function visible(text: string): string {
  return text.replace(EACH_UNSAFE, spell).replaceAll("\n", "\\n");
}

/** Prose on one line. Its line breaks become spaces, where in a name or a path they would be spelled out. */
export const inOneLine = (prose: string) => visible(prose.trim().replace(/\s*\n\s*/g, " "));
