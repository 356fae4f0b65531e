import { useLayoutEffect, useRef, useState } from "preact/hooks";

/** A measure of an element, taken before it is first painted and whenever its size changes. */
export function useMeasure<T>(measure: (element: HTMLElement) => T) {
  const ref = useRef<HTMLDivElement>(null);
  const [value, setValue] = useState<T>();
  useLayoutEffect(() => {
    const element = ref.current;
    if (!element) return;
    const take = () => setValue(measure(element));
    take();
    const observer = new ResizeObserver(take);
    observer.observe(element);
    return () => observer.disconnect();
  }, []);
  return [ref, value] as const;
}

export const useWidth = () => useMeasure((element) => element.clientWidth);
