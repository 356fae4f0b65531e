import type { ComponentChildren, ComponentType } from "preact";
import { Store, useStore } from "./store";

/** A component whose code is fetched when it is first shown. Until then, or if that fails, `standIn` is drawn. */
export function lazy<Props extends object>(
  load: () => Promise<ComponentType<Props>>,
  standIn: (props: Props, failed: boolean) => ComponentChildren,
) {
  const code = new Store<ComponentType<Props> | "unasked" | "loading" | "failed">("unasked");
  return (props: Props) => {
    if (code.value === "unasked") {
      code.value = "loading";
      load().then(
        (loaded) => code.set(loaded),
        () => code.set("failed"),
      );
    }
    const Loaded = useStore(code);
    return typeof Loaded === "string" ? standIn(props, Loaded === "failed") : <Loaded {...props} />;
  };
}
