import { lazy } from "../lib/lazy";
import { Visible } from "./Visible";

/** Plain text until the parser has been fetched. */
export const Markdown = lazy<{ text: string }>(
  () => import("./MarkdownElements").then((module) => module.MarkdownElements),
  ({ text }) => (
    <div class="markdown unparsed">
      <Visible text={text} />
    </div>
  ),
);
