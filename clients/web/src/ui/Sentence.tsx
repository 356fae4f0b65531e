import * as words from "../lib/words";
import { visible } from "./Visible";

/** The collector puts commands and settings in backticks. */
export function Sentence({ text }: { text: string }) {
  const parts = visible(words.capital(text)).split(/`([^`]+)`/);
  return <>{parts.map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part))}</>;
}
