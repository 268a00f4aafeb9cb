// Plots an incident's confidence and area over time, as SVG.

import { svg } from "./common.js";

const [LEFT, RIGHT, TOP, BOTTOM] = [48, 410, 24, 120];

const clock = (seconds) => (Math.abs(seconds) < 120 ? `${Math.round(seconds)} s` : `${Math.round(seconds / 60)} min`);

function plot(name, rows, top, label) {
  const [first, last] = [Math.min(rows[0][0], 0), Math.max(rows.at(-1)[0], 1)];
  const x = (seconds) => LEFT + ((RIGHT - LEFT) * (seconds - first)) / (last - first);
  const y = (value) => BOTTOM - ((BOTTOM - TOP) * value) / top;
  const level = (value) => [
    svg("line", { x1: LEFT, x2: RIGHT, y1: y(value), y2: y(value) }),
    svg("text", { x: LEFT - 6, y: y(value) + 4, "text-anchor": "end" }, label(value)),
  ];
  return svg(
    "svg",
    { class: "plot", viewBox: "0 0 420 142", role: "img", "aria-label": name },
    svg("text", { x: LEFT, y: 14 }, `${name}; the dashed line is the alarm`),
    [0, top / 2, top].flatMap(level),
    svg("line", { class: "mark", x1: x(0), x2: x(0), y1: TOP, y2: BOTTOM }),
    svg("polyline", { points: rows.map(([seconds, value]) => `${x(seconds)},${y(value)}`).join(" ") }),
    svg("text", { x: LEFT, y: 137 }, clock(first)),
    svg("text", { x: RIGHT, y: 137, "text-anchor": "end" }, clock(last)),
  );
}

/** `trace` has rows of seconds from the alarm, confidence and area. */
export function plots(trace) {
  const column = (index) => trace.map((row) => [row[0], row[index]]);
  const largest = Math.max(0.0002, ...trace.map((row) => row[2]));
  return [
    plot("Confidence", column(1), 1, String),
    plot("Share of the picture", column(2), largest, (share) => `${Number((100 * share).toPrecision(2))}%`),
  ];
}
