// Amounts as people read them, and as bars and curves. A null is unknown, and never drawn as zero.

import { h } from "./dom.js";
import { isChinese, say } from "./words.js";

export const UNKNOWN = "–";
const STEP_SECONDS = 5;
const LEAST_POINTS = 12;
const COLOURS = 8;
const colours = new Map();

export const number = (value, digits = 0) =>
  value.toLocaleString("en", { maximumFractionDigits: digits });

export function memory(mib) {
  if (mib === null) return UNKNOWN;
  if (mib >= 10 * 1024 ** 2) return `${number(mib / 1024 ** 2, 1)} TiB`;
  if (mib > 0 && mib < 1024) return `${mib} MiB`;
  return `${number(mib / 1024, mib < 100 * 1024 ? 1 : 0)} GiB`;
}

export const percent = (value) => (value === null ? UNKNOWN : `${number(value)}%`);
export const chipCount = (cores) =>
  cores === null ? UNKNOWN : number(cores / 100, cores < 1e4 ? 1 : 0);
export const chips = (cores) => (cores === null ? UNKNOWN : say("chips", chipCount(cores)));

export function duration(seconds) {
  const units = [
    ["days", 86400],
    ["hours", 3600],
    ["minutes", 60],
  ];
  const [unit, size] = units.find(([, size]) => seconds >= 2 * size) ?? ["seconds", 1];
  return say(unit, Math.floor(seconds / size));
}

export function some(names, most) {
  const named = names.slice(0, most).join(isChinese() ? "、" : ", ");
  return names.length > most ? `${named} ${say("andMore", number(names.length - most))}` : named;
}

/** A namespace keeps its colour for as long as the page is open. */
export function colour(namespace) {
  if (!colours.has(namespace)) colours.set(namespace, `var(--tenant-${colours.size % COLOURS})`);
  return colours.get(namespace);
}

export const swatch = (namespace) => h("i.swatch", { vars: { colour: colour(namespace) } });

/** Each part is as wide as it has booked, and solid as far as it uses that. */
export function bar(total, parts) {
  const widths = parts.map(({ booked, used }) => Math.max(booked ?? 0, used ?? 0));
  const whole = Math.max(
    total ?? 0,
    widths.reduce((sum, width) => sum + width, 0),
  );
  const drawn = parts.map((part, n) => {
    const vars = { width: widths[n] / whole, used: (part.used ?? 0) / widths[n] };
    return widths[n] > 0 && h("i", { vars: { ...vars, colour: part.colour ?? "var(--accent)" } });
  });
  return h("span.bar", { "aria-hidden": "true" }, drawn);
}

export const gauge = (figures, colour) => bar(figures.total, [{ ...figures, colour }]);

const pointsOf = (points) => Math.max(points.length, LEAST_POINTS);
export const secondsOf = (points) => pointsOf(points) * STEP_SECONDS;

/** Percentages that end now. A gap in the readings is a gap in the curve. */
export function curve(points, colour = "var(--accent)") {
  const span = pointsOf(points);
  const runs = [[]];
  points.forEach((value, n) => {
    if (value === null) runs.push([]);
    else runs.at(-1).push([span - points.length + n, 100 - Math.min(value, 100)]);
  });
  const drawn = runs.filter((run) => run.length);
  const line = (run) => `M${run.join("L")}h0`;
  const area = (run) => `${line(run)}V100H${run[0][0]}Z`;
  const frame = { viewBox: `0 -4 ${span - 1} 108`, preserveAspectRatio: "none" };
  return h(
    "svg.curve",
    { ...frame, "aria-hidden": "true", vars: { colour } },
    h("path.floor", { d: `M0,100H${span}` }),
    h("path.area", { d: drawn.map(area).join("") }),
    h("path.line", { d: drawn.map(line).join("") }),
  );
}
