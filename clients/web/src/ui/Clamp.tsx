import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { useMeasure } from "../lib/size";
import { Button } from "./controls";

const TALLEST = 260;

/** Shows the top of something long, and says that there is more. */
export function Clamp({ children }: { children: ComponentChildren }) {
  const [ref, isLong] = useMeasure((element) => element.offsetHeight > TALLEST);
  const [open, setOpen] = useState(false);
  return (
    <div>
      <div class={isLong && !open ? "clamped" : ""}>
        <div ref={ref}>{children}</div>
      </div>
      {isLong && (
        <div class="clamp-note">
          {!open && <span>There is more below.</span>}
          <Button tone="quiet" label={open ? "Show less" : "Show all"} onPress={() => setOpen(!open)} />
        </div>
      )}
    </div>
  );
}
