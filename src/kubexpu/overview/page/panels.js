// The lists beside and under the nodes.

import { h } from "./dom.js";
import {
  UNKNOWN,
  chips,
  colour,
  duration,
  gauge,
  memory,
  number,
  percent,
  some,
  swatch,
} from "./figures.js";
import { troubleName, troubleTone } from "./nodes.js";
import { say } from "./words.js";

const FEW_NODES = 6;
const FIRST_ROWS = 3;
const FIRST_REASONS = 3;
const TONES = {
  never: "bad",
  later: "warn",
  fits: "good",
  waiting: "warn",
  partial: "bad",
  running: "good",
};

/** Gangs and queues go under the nodes where those are few, and else beside them. */
export function panels({ sheet, opened }) {
  const { view, counts, idle_counts } = sheet;
  const { faults, waiting_pods } = view.totals;
  const idle = view.namespaces.filter((each) => each.idle.length);
  const panel = (name, items, row, { empty, count = counts[name], first = FIRST_ROWS } = {}) =>
    (items.length > 0 || empty !== undefined) &&
    h(
      "section.card.panel",
      { id: name, "aria-labelledby": `${name}-title` },
      h("h2", { id: `${name}-title` }, say(name), count > 0 && h("span.count", number(count))),
      items.length
        ? folded(name, items, row, opened, first, counts[name])
        : h("p.empty", say(empty)),
    );
  const beside = [
    panel("faults", view.faults, fault, {
      empty: faults ? "noMatch" : faults === null ? "unknown" : "noFaults",
      count: faults,
    }),
    panel("waiting", view.waiting, (each) => waiting(each, opened), {
      empty: waiting_pods ? "noMatch" : "noWaiting",
      count: waiting_pods,
    }),
    panel("idle", idle, (each) => idleSpace(each, idle_counts[each.name], opened), {
      empty: "noIdle",
    }),
    panel("namespaces", view.namespaces, space, { first: 2 * FIRST_ROWS }),
  ];
  const jobs = [panel("gangs", view.gangs, gang), panel("queues", view.queues, queue)];
  const isRoomy = view.nodes.length <= FEW_NODES;
  return [
    h("aside", { id: "panels", tabindex: -1 }, beside, !isRoomy && jobs),
    isRoomy && h("div.below", { id: "below" }, jobs),
  ];
}

/** The first few, until its button is pressed. `count` includes those that were not sent. */
function folded(key, items, row, opened, first, count = 0, words = "showAll") {
  const isOpen = opened.has(key);
  const isCut = items.length > first && !isOpen;
  return [
    h("ul", (isOpen ? items : items.slice(0, first)).map(row)),
    !isCut && count > items.length && h("p.muted", say("andMore", number(count - items.length))),
    items.length > first &&
      h(
        "button.link",
        { "data-do": "fold", "data-key": key, "aria-expanded": String(isOpen) },
        isOpen ? say("showFewer") : say(words, items.length - first),
      ),
  ];
}

const finder = (text, name = text) =>
  h("button.name", { "data-do": "find", "data-find": name }, text);
const badge = (tone, text) => h(`span.badge.${tone ?? ""}`, text);
const notes = (...parts) => h("p.muted", parts.filter(Boolean).join(" · "));

function fault({ node, chip, index, trouble, pods }) {
  return h(
    "li",
    { "data-key": `${node}/${chip}` },
    h(
      "div.line",
      finder(`${node} · ${index === null ? chip : say("chip", index)}`, node),
      badge(troubleTone(trouble), troubleName(trouble)),
    ),
    h("p", { lang: "en" }, trouble.meaning),
    pods.length > 0 && notes(say("heldBy", some(pods, 3))),
  );
}

function waiting(job, opened) {
  const key = `${job.gang ? "gang" : "pod"}/${job.namespace}/${job.name}`;
  const reason = (text) =>
    h(text.startsWith("It would fit ") ? "li.change" : "li", { lang: "en" }, text);
  const reasons = job.explanation?.split(/\. (?=\S)/);
  return h(
    "li",
    { "data-key": key },
    h(
      "div.line",
      h("b", swatch(job.namespace), `${job.namespace}/${job.name}`),
      job.outlook && badge(TONES[job.outlook], say(`outlook.${job.outlook}`)),
    ),
    notes(
      job.gang && say("gangOf", job.pods),
      say("waited", duration(job.seconds)),
      job.queue && say("inQueue", job.queue),
    ),
    reasons
      ? h("div.reasons", folded(key, reasons, reason, opened, FIRST_REASONS, 0, "moreReasons"))
      : h("p", say("noReason")),
  );
}

function idleSpace({ name, idle, spare_memory_mib, spare_core_percent }, count, opened) {
  return h(
    "li",
    { "data-key": name },
    h(
      "div.line",
      h("b", swatch(name), name),
      `${memory(spare_memory_mib)} · ${chips(spare_core_percent)}`,
    ),
    h(
      "div.advice",
      folded(`idle/${name}`, idle, (each) => advice(name, each), opened, 1, count),
    ),
  );
}

function advice(namespace, { pod, container, watched_seconds, memory_mib, core_percent, enough }) {
  const peak = [memory(memory_mib.used), memory(memory_mib.booked), percent(core_percent.used)];
  return h(
    "li",
    { "data-key": `${pod}/${container}` },
    h("p", finder(pod, `${namespace}/${pod}`), h("span.muted", ` · ${container}`)),
    h("p.muted", say("peak", duration(watched_seconds), ...peak), ` ${say("enough")}`),
    h(
      "pre",
      Object.entries(enough)
        .map(([name, amount]) => `${name}: ${amount}`)
        .join("\n"),
    ),
  );
}

function space({ name, pods, use: { memory_mib, core_percent } }) {
  const meter = (word, figures, write) =>
    h(
      "span.meter",
      say(word),
      gauge(figures, colour(name)),
      h("b", `${write(figures.used)} / ${write(figures.booked)}`),
    );
  return h(
    "li",
    { "data-key": name },
    h("div.line", h("b", swatch(name), name), h("span.muted", say("pods", pods))),
    meter("compute", core_percent, percent),
    meter("memory", memory_mib, memory),
  );
}

function gang({ namespace, name, queue, state, minimum, placed, waiting, nodes }) {
  return h(
    "li",
    { "data-key": `${namespace}/${name}` },
    h(
      "div.line",
      h("b", swatch(namespace), `${namespace}/${name}`),
      badge(TONES[state], say(`gang.${state}`)),
    ),
    gauge({ total: minimum, booked: placed + waiting, used: placed }, colour(namespace)),
    notes(
      say("members", placed, minimum ?? UNKNOWN),
      queue && say("inQueue", queue),
      some(nodes, 3),
    ),
  );
}

function queue({ name, parent, state, weight, waiting, standings }) {
  const row = ({ resource, used, deserved, cap }) =>
    h(
      "tr",
      h("th", { scope: "row" }, resource),
      [used, deserved, cap].map((each) => h("td", each ?? UNKNOWN)),
    );
  const headings = ["resource", "used", "deserved", "cap"].map((word) =>
    h("th", { scope: "col" }, say(word)),
  );
  return h(
    "li",
    { "data-key": name },
    h(
      "div.line",
      h("b", name),
      state !== "Open" && badge("bad", state),
      waiting > 0 && badge("warn", say("podsWaiting", number(waiting))),
    ),
    notes(say("weight", weight), parent !== "root" && say("under", parent)),
    standings?.length > 0 &&
      h("table", h("thead", h("tr", headings)), h("tbody", standings.map(row))),
  );
}
