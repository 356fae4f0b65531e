import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import { hourAndMinute, monthAndDay } from "../lib/clock";
import { useWidth } from "../lib/size";
import { DAY } from "../lib/units";
import { MISSING } from "../lib/words";
import type { ChartProps } from "./Chart";

const HEIGHT = 200;
const ARROWS: Record<string, number> = { ArrowLeft: -1, ArrowRight: 1 };
const darkness = matchMedia("(prefers-color-scheme: dark)");

/** Bars are stacked by drawing the running totals, the tallest first. */
function columns({ kind, times, series }: ChartProps): uPlot.AlignedData {
  const upTo = (last: number) =>
    times.map((_, at) => series.slice(0, last + 1).reduce((sum, it) => sum + (it.values[at] ?? 0), 0));
  return [times, ...series.map((it, index) => (kind === "days" ? upTo(index) : it.values)).reverse()];
}

/** 1, 2, 5, 10, 20 and so on, from the last decimal up. Parsed, as uPlot looks steps up by their exact value. */
const steps = (decimals: number) =>
  Array.from({ length: 16 }, (_, power) => [1, 2, 5].map((digit) => Number(`${digit}e${power - decimals}`))).flat();

function options(props: ChartProps, element: HTMLElement, onCursor: (plot: uPlot) => void): uPlot.Options {
  const style = getComputedStyle(element);
  const colour = (name: string) => style.getPropertyValue(`--${name}`).trim();
  const axis = { stroke: colour("muted"), font: `11px ${style.fontFamily}`, ticks: { show: false } };
  const isDays = props.kind === "days";
  const margin = isDays ? DAY / 2 : 0;
  const incrs = steps(props.decimals ?? 0);
  const drawn = props.series.map((_, index): uPlot.Series => {
    const stroke = colour(`series-${index}`);
    if (isDays)
      return {
        fill: stroke,
        width: 0,
        points: { show: false },
        paths: uPlot.paths.bars?.({ size: [0.7, 36] }) as uPlot.Series.PathBuilder,
      };
    // A sample with a gap on both sides has no line, so it gets a dot.
    const alone = (plot: uPlot, at: number) => {
      const values = [...(plot.data[at] ?? [])];
      return values.flatMap((value, it) =>
        value != null && values[it - 1] == null && values[it + 1] == null ? [it] : [],
      );
    };
    // Several shaded lines would look stacked, and their colours would mix.
    const shade = props.series.length === 1 && { fill: `${stroke}1a` };
    return { stroke, width: 1.75, ...shade, points: { show: false, filter: alone, size: 5, fill: stroke } };
  });
  return {
    width: element.clientWidth,
    height: HEIGHT,
    ms: 1,
    padding: [10, 16, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false, y: false }, points: { show: false } },
    scales: {
      x: { range: ({ data: [times] }) => [(times[0] ?? 0) - margin, (times[times.length - 1] ?? 0) + margin] },
      y: { range: (_, __, most) => [0, props.most ?? (most ? Math.max(most * 1.1, incrs[0] ?? 0) : 1)] },
    },
    axes: [
      {
        ...axis,
        size: 28,
        space: 64,
        grid: { show: !isDays, stroke: colour("line"), width: 1 },
        values: (_, ticks) => ticks.map(isDays ? monthAndDay : hourAndMinute),
        ...(isDays && { incrs: [1, 2, 3, 7, 14, 28].map((days) => days * DAY) }),
      },
      {
        ...axis,
        size: 56,
        space: 36,
        incrs,
        grid: { stroke: colour("line"), width: 1 },
        values: (_, ticks) => ticks.map((tick) => props.format(tick).replace(/\.0+(?=\D*$)/, "")),
      },
    ],
    series: [{}, ...drawn.reverse()],
    hooks: { setCursor: [onCursor] },
  };
}

export function Plot(props: ChartProps) {
  const { label, kind, times, series, format } = props;
  const [ref, width = 0] = useWidth();
  const plot = useRef<uPlot>(null);
  const [isDark, setDark] = useState(darkness.matches);
  const [cursor, setCursor] = useState<{ at: number; left: number }>();

  useEffect(() => {
    const follow = () => setDark(darkness.matches);
    darkness.addEventListener("change", follow);
    return () => darkness.removeEventListener("change", follow);
  }, []);
  useLayoutEffect(() => {
    if (!ref.current) return;
    const onCursor = ({ cursor: { idx, left = 0 }, over }: uPlot) =>
      setCursor(idx == null ? undefined : { at: idx, left: left + over.offsetLeft });
    const made = new uPlot(options(props, ref.current, onCursor), columns(props), ref.current);
    // A new total makes a new plot, which takes over the cursor once uPlot's own microtask has laid it out.
    const { left = -1, top = -1 } = plot.current?.cursor ?? {};
    if (left >= 0) queueMicrotask(() => made.setCursor({ left, top }));
    plot.current = made;
    return () => made.destroy();
  }, [isDark, label, series.length]);
  useLayoutEffect(() => plot.current?.setData(columns(props)), [times, series]);
  useLayoutEffect(() => {
    if (width > 0) plot.current?.setSize({ width, height: HEIGHT });
  }, [width]);

  // uPlot itself follows only a mouse.
  const moveTo = (left: number) => plot.current?.setCursor({ left, top: left < 0 ? left : 1 });
  const onTouch = ({ pointerType, clientX }: PointerEvent) =>
    pointerType !== "mouse" && moveTo(clientX - (plot.current?.over.getBoundingClientRect().left ?? 0));
  const onKeyDown = (event: KeyboardEvent) => {
    const step = ARROWS[event.key];
    if (!step || !plot.current) return;
    event.preventDefault();
    const next = times[cursor ? cursor.at + step : times.length - 1];
    if (next !== undefined) moveTo(plot.current.valToPos(next, "x"));
  };

  const time = cursor && times[cursor.at];
  return (
    <figure class="chart">
      <div
        ref={ref}
        role="img"
        aria-label={label}
        // biome-ignore lint/a11y/noNoninteractiveTabindex: the arrow keys read its values
        tabIndex={0}
        onKeyDown={onKeyDown}
        onPointerDown={onTouch}
        onPointerMove={onTouch}
        onBlur={() => moveTo(-1)}
      />
      {cursor && time !== undefined && (
        <div
          class={`tooltip ${cursor.left > width / 2 ? "leftward" : ""}`}
          style={{ left: `${cursor.left}px`, top: "12px" }}
        >
          <strong>{kind === "days" ? monthAndDay(time) : `${monthAndDay(time)}, ${hourAndMinute(time)}`}</strong>
          {series.map(({ name, values }, index) => {
            const value = values[cursor.at];
            return (
              <div key={name}>
                <i class={`swatch series-${index}`} />
                {name}
                <b>{value != null ? format(value) : kind === "days" ? MISSING : "not sampled"}</b>
              </div>
            );
          })}
        </div>
      )}
      {series.length > 1 && (
        <figcaption class="legend">
          {series.map(({ name }, index) => (
            <span key={name}>
              <i class={`swatch series-${index}`} />
              {name}
            </span>
          ))}
        </figcaption>
      )}
    </figure>
  );
}
