// Tokens become elements, never an HTML string. Nothing in the source is fetched, run or hidden.

import { Lexer, type MarkedToken, type Token, type Tokens } from "marked";
import { type ComponentChildren, h } from "preact";
import { useMemo } from "preact/hooks";
import { Visible } from "./Visible";

/** Deeper than this, the source is shown as it is. */
const DEEPEST = 24;

function link(token: Tokens.Link, label: ComponentChildren): ComponentChildren {
  if (!/^https?:\/\/[^/]/i.test(token.href)) return <Visible text={token.raw} />;
  return (
    <>
      <a href={token.href} target="_blank" rel="noopener noreferrer">
        {label}
      </a>
      {token.text !== token.href && (
        <span class="note">
          <Visible text={` (${token.href}${token.title ? ` ${token.title}` : ""})`} />
        </span>
      )}
    </>
  );
}

/** A figure such as "1.2 GiB" stays on one line. Only a word as long as a path is ever broken. */
function wrapping(cell: string): string {
  if (/[^\s\d,.]\S{24}/.test(cell)) return "long-word";
  if (cell.length <= 20 && /\d/.test(cell)) return "figure";
  return cell.length > 16 ? "prose" : "";
}

const cellClass = ({ text, align }: Tokens.TableCell) => `${align === "right" ? "number" : ""} ${wrapping(text)}`;

function element(token: MarkedToken, depth: number): ComponentChildren {
  const all = (tokens: Token[]) => tokens.map((child) => element(child as MarkedToken, depth + 1));
  if (depth > DEEPEST) return <Visible text={token.raw} />;
  switch (token.type) {
    case "space":
      return null;
    case "hr":
    case "br":
      return h(token.type, null);
    case "strong":
    case "em":
    case "del":
    case "blockquote":
      return h(token.type, null, all(token.tokens));
    case "paragraph":
      return <p>{all(token.tokens)}</p>;
    case "heading":
      return <p class={`heading level-${token.depth}`}>{all(token.tokens)}</p>;
    case "text":
      return token.tokens ? all(token.tokens) : <Visible text={token.text} />;
    case "escape":
      return token.text;
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "codespan":
      return h("code", null, <Visible text={token.text} />);
    case "code":
      return (
        <pre>
          {token.lang && <span class="language">{<Visible text={token.lang} />}</span>}
          <Visible text={token.text} />
        </pre>
      );
    case "link":
      return link(token, all(token.tokens));
    case "list": {
      const items = token.items.map((item) => h("li", null, all(item.tokens)));
      return token.ordered ? <ol start={Number(token.start)}>{items}</ol> : <ul>{items}</ul>;
    }
    case "table": {
      const row = (tag: "th" | "td", cells: Tokens.TableCell[]) =>
        h(
          "tr",
          null,
          cells.map((cell) => h(tag, { class: cellClass(cell) }, all(cell.tokens))),
        );
      return (
        // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it
        <div class="table-scroller" tabIndex={0}>
          <table>
            <thead>{row("th", token.header)}</thead>
            <tbody>{token.rows.map((cells) => row("td", cells))}</tbody>
          </table>
        </div>
      );
    }
    // HTML, images and link definitions.
    default:
      return (
        <span class="unparsed">
          <Visible text={token.raw} />
        </span>
      );
  }
}

function parse(text: string): ComponentChildren {
  try {
    return Lexer.lex(text, { gfm: true }).map((token) => element(token as MarkedToken, 0));
  } catch {
    // The parser recurses, and text can be nested deeply enough to exhaust the stack.
    return <Visible text={text} />;
  }
}

export function MarkdownElements({ text }: { text: string }) {
  return <div class="markdown">{useMemo(() => parse(text), [text])}</div>;
}
