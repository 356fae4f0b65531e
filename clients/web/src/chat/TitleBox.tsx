import type { Ref } from "preact";

interface Props {
  box: Ref<HTMLInputElement>;
  placeholder: string;
  title: string;
  onChange: (title: string) => void;
  onEnter?: () => void;
}

/** Where a conversation's title is typed. */
export function TitleBox({ box, placeholder, title, onChange, onEnter }: Props) {
  return (
    <input
      type="text"
      ref={box}
      aria-label="Title"
      placeholder={placeholder}
      autocomplete="off"
      value={title}
      onInput={({ currentTarget }) => onChange(currentTarget.value)}
      onKeyDown={({ key, isComposing }) => key === "Enter" && !isComposing && onEnter?.()}
    />
  );
}
