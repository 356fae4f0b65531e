import { Component, type ComponentChildren } from "preact";

/** A component that is drawn again only when one of its properties has changed. */
export function memo<Props extends object>(draw: (props: Props) => ComponentChildren) {
  return class extends Component<Props> {
    override shouldComponentUpdate(next: Props): boolean {
      for (const name in next) if (next[name] !== (this.props as Props)[name]) return true;
      return false;
    }

    override render(): ComponentChildren {
      return draw(this.props);
    }
  };
}
