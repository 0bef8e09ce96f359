// One chip, with each of its tenants.

import { h } from "./dom.js";
import {
  UNKNOWN,
  colour,
  curve,
  duration,
  gauge,
  memory,
  number,
  percent,
  secondsOf,
  swatch,
} from "./figures.js";
import { chipName, groupName, slices, troubleName, troubleTone } from "./nodes.js";
import { say } from "./words.js";

export function chipDetail(nodeName, chip) {
  const title = h(
    "header",
    h("h2", { id: "detail-title" }, nodeName, chip && ` · ${chipName(chip)}`),
    h("button", { id: "close", "data-do": "close" }, say("close")),
  );
  if (!chip) return [title, h("p.empty", say("gone"))];
  const { memory_mib, core_percent } = chip.use;
  const measure = (value, unit) => (value === null ? UNKNOWN : `${number(value)} ${unit}`);
  const fact = (name, figure, ...more) =>
    h("div", h("dt", say(name)), h("dd.figure", figure), more);
  const share = (name, resource, write, figures) =>
    fact(
      name,
      write(figures.used),
      h(
        "dd.note",
        slices(chip, resource),
        say("bookedOf", write(figures.booked), write(figures.total)),
      ),
    );
  return [
    title,
    h(
      "p.muted",
      [chip.model, chip.group && groupName(chip.group), chip.id, chip.partitions.join(" + ")]
        .filter(Boolean)
        .join(" · "),
    ),
    chip.trouble &&
      h(
        `p.callout.${troubleTone(chip.trouble)}`,
        h("b", `${troubleName(chip.trouble)}: `),
        chip.trouble.meaning,
      ),
    chip.problem && h("p.callout.warn", { lang: "en" }, chip.problem),
    h(
      "dl.facts",
      share("computeUsed", "core_percent", percent, core_percent),
      share("memoryUsed", "memory_mib", memory, memory_mib),
      fact("temperature", measure(chip.temperature_celsius, "°C")),
      fact("power", measure(chip.power_watts, "W")),
    ),
    h(
      "figure",
      h("figcaption", say("lately", duration(secondsOf(chip.recent)))),
      curve(chip.recent),
    ),
    chip.tenants.length || chip.others ? tenantTable(chip) : h("p.empty", say("noTenants")),
  ];
}

function tenantTable({ tenants, others, recent }) {
  const headings = ["tenant", "computeOfBooked", "memoryOfBooked", "recent"];
  return h(
    "table.tenants",
    h(
      "thead",
      h(
        "tr",
        headings.map((name) => h("th", { scope: "col" }, say(name))),
      ),
    ),
    h(
      "tbody",
      tenants.map((each) => tenantRow(each, recent.length)),
      others &&
        h(
          "tr",
          h("th", { scope: "row" }, say("others")),
          useCells(others, "var(--faint)"),
          h("td"),
        ),
    ),
  );
}

function tenantRow(tenant, points) {
  const beforeItCame = Array(Math.max(points - tenant.recent.length, 0)).fill(null);
  const notes = [
    tenant.container,
    tenant.split ?? say(`holding.${tenant.holding}`),
    tenant.state !== "running" && say(`state.${tenant.state}`),
  ];
  return h(
    "tr",
    h(
      "th",
      { scope: "row" },
      swatch(tenant.namespace),
      `${tenant.namespace}/${tenant.pod}`,
      h("small", notes.filter(Boolean).join(" · ")),
      tenant.refused > 0 && h("span.badge.warn", say("refused", tenant.refused)),
    ),
    useCells(tenant.use, colour(tenant.namespace)),
    h("td", curve([...beforeItCame, ...tenant.recent], colour(tenant.namespace))),
  );
}

function useCells({ core_percent, memory_mib }, tint) {
  const cell = (figures, write) =>
    h(
      "td",
      `${write(figures.used)} / ${figures.booked === 0 ? say("noCap") : write(figures.booked)}`,
      gauge(figures, tint),
    );
  return [cell(core_percent, percent), cell(memory_mib, memory)];
}
