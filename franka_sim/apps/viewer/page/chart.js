// Draws a Chart of view.py as SVG, with its title, legend and limits.

import { html, svg } from "./dom.js";

const COLOURS = ["#1f77b4", "#ff7f0e", "#2ca02c", "#9467bd", "#8c564b", "#e377c2", "#17becf"], LIMIT = "#c92a2a";
const WIDTH = 400, HEIGHT = 140, LEFT = 52, RIGHT = 16, TOP = 6, BOTTOM = 30;

// Round values between the two.
function ticks(low, high) {
  const rough = (high - low) / 4, power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= 0.8 * rough);
  const found = [];
  for (let count = Math.ceil(low / step); count * step <= high; count++) found.push(+(count * step).toPrecision(10));
  return found;
}

function span(values, least, margin) {
  const low = Math.min(...values), high = Math.max(...values);
  const more = Math.max((high - low) * margin, (least - (high - low)) / 2);
  return [low - more, high + more];
}

export function chart({ title, x, lines, limits, dashed }) {
  const [first, last] = span(x, 0.01, 0), [low, high] = span([...limits, ...lines.flatMap((line) => line.y)], 1, 0.06);
  const across = (value) => (LEFT + (value - first) / (last - first) * (WIDTH - LEFT - RIGHT)).toFixed(1);
  const up = (value) => (TOP + (high - value) / (high - low) * (HEIGHT - TOP - BOTTOM)).toFixed(1);
  const level = (value, more) => svg("line", { x1: LEFT, x2: WIDTH - RIGHT, y1: up(value), y2: up(value), ...more });
  const label = (value) => Math.abs(value) >= 1e5 ? value.toExponential() : String(value);
  const entry = (text, colour, style) => html("span", {}, html("i", { style: `border-top: 2px ${style} ${colour}` }), text);
  return html("figure", { class: "chart" },
    html("figcaption", {}, title),
    svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img" },
      ...ticks(low, high).flatMap((value) => [
        level(value, { stroke: "#e7eaee" }),
        svg("text", { x: LEFT - 4, y: up(value), dy: 4, "text-anchor": "end" }, label(value)),
      ]),
      ...ticks(first, last).map((value) =>
        svg("text", { x: across(value), y: HEIGHT - BOTTOM + 13, "text-anchor": "middle" }, String(value))),
      svg("text", { x: (LEFT + WIDTH - RIGHT) / 2, y: HEIGHT - 3, "text-anchor": "middle" }, "robot time, in s"),
      ...lines.map((line) => svg("polyline", {
        points: line.y.map((value, index) => `${across(x[index])},${up(value)}`).join(" "),
        stroke: COLOURS[line.colour],
        "stroke-dasharray": line.dashed ? "5 4" : "none",
      })),
      ...limits.map((value) => level(value, { stroke: LIMIT, "stroke-dasharray": "2 3" })),
    ),
    html("div", { class: "legend" },
      ...lines.filter((line) => !line.dashed).map((line) => entry(line.label, COLOURS[line.colour], "solid")),
      ...(dashed ? [entry(dashed, "#59616b", "dashed")] : []),
      ...(limits.length ? [entry("limit", LIMIT, "dotted")] : []),
    ),
  );
}
