import { lazy } from "../lib/lazy";

export interface Series {
  name: string;
  /** Null where nothing was sampled. */
  values: (number | null)[];
}

export interface ChartProps {
  /** What it shows, for screen readers. */
  label: string;
  /** Daily bars are stacked. Lines break at gaps. */
  kind: "days" | "lines";
  /** In milliseconds, in order. */
  times: number[];
  series: Series[];
  format: (value: number) => string;
  /** How many decimals `format` shows, if any. Ticks are no finer, or their labels would repeat. */
  decimals?: number;
  /** The top of the scale, if it has a natural one. */
  most?: number;
}

export const Chart = lazy<ChartProps>(
  () => import("./Plot").then((module) => module.Plot),
  (_, failed) => <div class="chart note">{failed && "The chart could not be loaded. Reload the page."}</div>,
);
