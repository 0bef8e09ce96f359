// The nodes, each with its chips as they are wired.

import { h } from "./dom.js";
import { bar, colour, curve, gauge, memory, number, percent } from "./figures.js";
import { canSay, say } from "./words.js";

export function nodesSection(sheet) {
  const { view, glances, page, page_size } = sheet;
  const isPaged = glances.length > page_size;
  return h(
    "section.nodes",
    { id: "nodes", "aria-labelledby": "nodes-title" },
    h(
      "div.heading",
      h("h2", { id: "nodes-title" }, say("nodes"), h("span.count", number(glances.length))),
      h("a.skip", { href: "#panels" }, say("skip")),
      h(
        "span.legend",
        say("bars"),
        ["used", "booked", "free"].map((word) => [h(`i.${word}`), say(word)]),
      ),
      isPaged && pager(page, page_size, glances.length),
    ),
    isPaged && map(sheet),
    view.nodes.map(nodeCard),
    !view.nodes.length && h("p.card.empty", say(view.totals.nodes ? "noMatch" : "noNodes")),
  );
}

export const chipName = (chip) => (chip.index === null ? chip.id : say("chip", chip.index));
export const troubleTone = ({ kind }) => (kind === "fault" ? "bad" : "warn");

export function troubleName({ kind, code }) {
  if (canSay(`code.${code}`)) return say(`code.${code}`);
  return kind === "hold" ? code : say(`trouble.${kind}`, code);
}

export function groupName(group) {
  const [, kind, number] = group.match(/^(.*) (\S+)$/s);
  return canSay(`group.${kind}`) ? say(`group.${kind}`, number) : group;
}

/** One of a chip's two resources, with a part for each tenant. */
export function slices(chip, resource) {
  const parts = chip.tenants.map((each) => ({
    ...each.use[resource],
    colour: colour(each.namespace),
  }));
  const { total, used } = chip.use[resource];
  // What the chip reports beyond its named tenants is somebody else's.
  const unnamed = Math.max(used - parts.reduce((sum, part) => sum + part.used, 0), 0);
  const booked = chip.others?.[resource].booked ?? 0;
  if (chip.others || !parts.length) parts.push({ booked, used: unnamed, colour: "var(--faint)" });
  return bar(total, parts);
}

function pager(page, size, count) {
  const last = Math.min((page + 1) * size, count);
  const button = (word, to, ended) =>
    h(
      "button",
      {
        id: word,
        "data-do": "page",
        "data-page": ended ? page : to,
        "aria-disabled": String(ended),
      },
      say(word),
    );
  return h(
    "nav.pager",
    { id: "pager", "aria-label": say("nodes") },
    say("range", number(page * size + 1), number(last), number(count)),
    button("previous", page - 1, page === 0),
    button("next", page + 1, last === count),
  );
}

function map({ glances, page, page_size }) {
  const cells = glances.map(([name, booked, mark], n) => {
    const label = [
      say("glance", name, booked),
      mark && say(mark === "fault" ? "faults" : "unread.unreachable"),
    ];
    const itsPage = Math.floor(n / page_size);
    return h(`button.${mark}.${itsPage === page ? "shown" : ""}`, {
      "data-do": "page",
      "data-page": itsPage,
      title: label.filter(Boolean).join(", "),
      tabindex: n === page * page_size ? 0 : -1,
      vars: { booked: `${booked}%` },
    });
  });
  return h(
    "div.card.map",
    { id: "map", role: "group", "aria-label": say("map"), "data-arrows": true },
    cells,
  );
}

function nodeCard(node) {
  const models = new Map();
  const groups = new Map();
  for (const chip of node.chips) {
    if (chip.model) models.set(chip.model, (models.get(chip.model) ?? 0) + 1);
    groups.set(chip.group, [...(groups.get(chip.group) ?? []), chip]);
  }
  const { memory_mib, core_percent } = node.use;
  const busy = core_percent.used === null ? null : (100 * core_percent.used) / core_percent.total;
  const meter = (name, figures, text) => h("span.meter", say(name), gauge(figures), h("b", text));
  const isMesh = node.nvlinks.length > 0 && !isAllLinked(node);
  return h(
    "article.card.node",
    { "data-key": node.name, "aria-label": node.name },
    h(
      "header",
      h("h3", node.name),
      h("span.models", [...models].map(([model, count]) => `${count} × ${model}`).join(", ")),
      canSay(`node.${node.state}`) &&
        h(`span.badge.${node.state === "down" ? "bad" : "warn"}`, say(`node.${node.state}`)),
      node.unread &&
        h(
          `span.badge.${node.unread === "unreachable" ? "warn" : ""}`,
          say(`unread.${node.unread}`),
        ),
      meter("compute", core_percent, percent(busy)),
      meter("memory", memory_mib, memory(memory_mib.used)),
    ),
    h(
      "div.board",
      isMesh && mesh(node),
      h(
        "div.groups",
        { "data-arrows": true },
        [...groups].map((each) => group(node, ...each)),
      ),
    ),
    node.nvlinks.length > 0 && !isMesh && h("p.bus", say("allLinked", node.nvlinks[0][2])),
  );
}

function group(node, name, chips) {
  return h(
    `div.group.${name ? "named" : ""}`,
    { role: "group", "aria-label": name && groupName(name), vars: { chips: chips.length } },
    name && h("span.label", { "aria-hidden": "true" }, groupName(name)),
    chips.map((chip) => chipTile(node, chip)),
  );
}

function chipTile(node, chip) {
  const { memory_mib, core_percent } = chip.use;
  const isHeld = chip.tenants.length > 0 || chip.others;
  const tone = chip.trouble ? troubleTone(chip.trouble) : isHeld ? "held" : "";
  const spaces = new Set(chip.tenants.map((each) => each.namespace));
  const label = [
    `${node.name} ${chipName(chip)}: ${occupant(chip)}`,
    `${say("memory")}: ${say("usedOfBooked", memory(memory_mib.used), memory(memory_mib.booked))}`,
    `${say("compute")}: ${say("usedOfBooked", percent(core_percent.used), percent(core_percent.booked))}`,
  ].join("\n");
  return h(
    `button.chip.${tone}`,
    {
      "data-key": chip.id,
      "data-do": "chip",
      "data-node": node.name,
      title: label,
      "aria-label": label,
      "aria-haspopup": "dialog",
      tabindex: chip === node.chips[0] ? 0 : -1,
    },
    h("span.line", h("b", chip.index ?? chip.id), percent(core_percent.used)),
    curve(chip.recent, spaces.size === 1 ? colour([...spaces][0]) : "var(--faint)"),
    slices(chip, "core_percent"),
    slices(chip, "memory_mib"),
    h("span.occupant", occupant(chip)),
  );
}

function occupant({ trouble, tenants, others, partitions, use }) {
  if (trouble) return troubleName(trouble);
  if (tenants.length) return tenants.length > 1 ? say("tenants", tenants.length) : tenants[0].pod;
  if (partitions.length && !others) return say("partitions", partitions.length);
  return say(others ? "others" : use.memory_mib.booked === null ? "unknown" : "free");
}

function isAllLinked({ chips, nvlinks }) {
  const pairs = (chips.length * (chips.length - 1)) / 2;
  return nvlinks.length === pairs && nvlinks.every((link) => link[2] === nvlinks[0][2]);
}

/** The chips on a circle, with a thicker line where more links join two. */
function mesh({ chips, nvlinks }) {
  const places = new Map(
    chips.map(({ index }, n) => {
      const angle = (2 * Math.PI * (n + 0.5)) / chips.length;
      return [index, [-42 * Math.sin(angle), -42 * Math.cos(angle)].map((each) => each.toFixed(1))];
    }),
  );
  const links = nvlinks.filter(([one, other]) => places.has(one) && places.has(other));
  const line = ([one, other, count]) => {
    const [[x1, y1], [x2, y2]] = [places.get(one), places.get(other)];
    const shape = { x1, y1, x2, y2, "stroke-width": Math.min(1.6 * count - 0.6, 4) };
    return h("line", shape, h("title", say("link", one, other, count)));
  };
  const described = links.map((link) => say("link", ...link)).join("; ");
  return h(
    "svg.mesh",
    { viewBox: "-54 -54 108 108", role: "img", "aria-label": described },
    links.map(line),
    [...places].map(([index, [x, y]]) => [
      h("circle", { cx: x, cy: y, r: 9 }),
      h("text", { x, y }, index),
    ]),
    h("text.caption", { x: 0, y: 60 }, "NVLink"),
  );
}
