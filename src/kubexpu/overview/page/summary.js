// The head of the page: controls, what is missing, and the totals.

import { h } from "./dom.js";
import { UNKNOWN, chipCount, chips, duration, gauge, memory, number, some } from "./figures.js";
import { isChinese, say } from "./words.js";

const NAMED_IN_A_GAP = 6;

export function controls({ sheet, wish, paused, offline }) {
  const status = offline ? "offline" : paused ? "paused" : "live";
  const choices = new Set([...(sheet?.choices ?? []), wish.namespace].filter(Boolean));
  const option = (name, text) =>
    h("option", { value: name, selected: name === wish.namespace, "data-key": name }, text);
  const isDark = document.documentElement.dataset.theme === "dark";
  return [
    h("h1", h("img", { src: "icon.svg", alt: "" }), "kubexpu"),
    sheet?.simulated && h("span.badge.warn", say("simulated")),
    h("input", {
      id: "find",
      type: "search",
      maxlength: 320,
      autocomplete: "off",
      spellcheck: "false",
      placeholder: `${say("find")}  /`,
      "aria-label": say("find"),
      "aria-keyshortcuts": "/",
    }),
    h(
      "select",
      { id: "namespace", "aria-label": say("namespace") },
      option("", say("allNamespaces")),
      [...choices].map((name) => option(name, name)),
    ),
    h(
      `button.status.${status}`,
      { id: "pause", "data-do": "pause", title: say("pause"), "aria-pressed": String(paused) },
      say(status),
    ),
    h(
      "button",
      { id: "language", "data-do": "language", lang: isChinese() ? "en" : "zh-CN" },
      say("otherLanguage"),
    ),
    h("button", { id: "theme", "data-do": "theme" }, say(isDark ? "light" : "dark")),
  ];
}

export function notices({ sheet: { view }, offline }) {
  const time = new Date(view.taken * 1000).toLocaleTimeString(document.documentElement.lang);
  return h(
    "ul.notices",
    { id: "notices", "aria-live": "polite" },
    offline && h("li.bad", say("offlineSince", time)),
    view.only?.length > 0 && h("li.plain", say("only", some(view.only, NAMED_IN_A_GAP))),
    view.gaps.map(({ kind, names, detail }) =>
      h(
        kind === "unasked" ? "li.plain" : "li",
        { "data-key": kind },
        say(`gap.${kind}`, some(names, NAMED_IN_A_GAP)),
        detail && h("small", { lang: "en" }, detail),
      ),
    ),
  );
}

export function totals({ view, spare_memory_mib, spare_core_percent }) {
  const { chips: all, booked_chips, nodes, faults, waiting_pods, use } = view.totals;
  const { memory_mib, core_percent } = use;
  const isMeasured = memory_mib.used !== null;
  return h(
    "dl.totals",
    { id: "totals", "aria-label": say("summary") },
    tile(
      "chipsBooked",
      [number(booked_chips), say("ofTotal", number(all))],
      [
        gauge({ total: all, booked: booked_chips, used: booked_chips }),
        say("onNodes", number(nodes)),
      ],
    ),
    tile("memoryUsed", memory(memory_mib.used).split(" "), [
      gauge(memory_mib),
      say("bookedOf", memory(memory_mib.booked), memory(memory_mib.total)),
    ]),
    tile(
      "computeUsed",
      [chipCount(core_percent.used), core_percent.used !== null && say("chipUnit")],
      [
        gauge(core_percent),
        say("bookedOf", chipCount(core_percent.booked), chipCount(core_percent.total)),
      ],
    ),
    tile(
      "idle",
      isMeasured ? memory(spare_memory_mib).split(" ") : [UNKNOWN],
      isMeasured ? say("andOfCompute", chips(spare_core_percent)) : say("unknown"),
    ),
    tile(
      "waiting",
      [number(waiting_pods)],
      waiting_pods ? say("longest", duration(view.totals.longest_wait_seconds)) : say("none"),
      waiting_pods ? "warn" : "",
    ),
    tile(
      "faults",
      [faults === null ? UNKNOWN : number(faults)],
      faults
        ? say("podsAffected", view.totals.pods_on_faults)
        : say(faults === null ? "unknown" : "none"),
      faults ? "bad" : "",
    ),
  );
}

function tile(name, [figure, unit], note, tone = "") {
  return h(
    `div.card.${tone}`,
    { "data-key": name },
    h("dt", say(name)),
    h("dd.figure", figure, unit && h("small", ` ${unit}`)),
    h("dd.note", note),
  );
}
