// Asks for the view, draws it, and answers the user.

import { moveByArrow } from "./arrows.js";
import { chipDetail } from "./detail.js";
import { draw, h } from "./dom.js";
import { colour } from "./figures.js";
import { nodesSection } from "./nodes.js";
import { panels } from "./panels.js";
import { controls, notices, totals } from "./summary.js";
import { isChinese, say } from "./words.js";

const REFRESH_MS = 2500;
const PATIENCE_MS = 15000;
const TYPING_MS = 150;

const root = document.documentElement;
const byId = (id) => document.getElementById(id);
const address = new URLSearchParams(location.search);
const darkScreen = matchMedia("(prefers-color-scheme: dark)");

const state = {
  sheet: null,
  wish: {
    namespace: (address.get("namespace") ?? "").slice(0, 63),
    find: (address.get("find") ?? "").slice(0, 320),
    page: Math.min(Math.max(parseInt(address.get("page")) || 0, 0), 1e6),
  },
  paused: false,
  offline: false,
  opened: new Set(),
  chosen: null,
};
let timer;
let latest = 0;

function render() {
  const { sheet, chosen } = state;
  draw(byId("top"), controls(state));
  if (!sheet) return draw(byId("main"), h("p.empty", say(state.offline ? "offline" : "loading")));
  sheet.choices.forEach(colour);
  draw(byId("main"), notices(state), totals(sheet), nodesSection(sheet), panels(state));
  if (chosen) {
    const node = sheet.view.nodes.find((each) => each.name === chosen.node);
    draw(
      byId("detail"),
      chipDetail(
        chosen.node,
        node?.chips.find((each) => each.id === chosen.chip),
      ),
    );
  }
}

async function refresh() {
  clearTimeout(timer);
  const turn = ++latest;
  const sheet = await fetch(`api/view?${new URLSearchParams(state.wish)}`, {
    signal: AbortSignal.timeout(PATIENCE_MS),
  })
    .then((response) => (response.ok ? response.json() : null))
    .catch(() => null);
  if (turn !== latest) return;
  Object.assign(state, { sheet: sheet ?? state.sheet, offline: !sheet });
  if (!state.paused && !document.hidden) timer = setTimeout(refresh, REFRESH_MS);
  render();
}

/** The address keeps it, so that a view can be reloaded or passed on. */
function wish(change, delay = 0) {
  Object.assign(state.wish, { page: 0 }, change);
  const query = new URLSearchParams(Object.entries(state.wish).filter(([, value]) => value));
  history.replaceState(null, "", `${query}` ? `?${query}` : location.pathname);
  latest++;
  clearTimeout(timer);
  timer = setTimeout(refresh, delay);
}

/** Storage may be forbidden, and the choice then lasts as long as the page. */
function stored(name, value) {
  try {
    if (value) localStorage.setItem(name, value);
    return localStorage.getItem(name);
  } catch {
    return value;
  }
}

function followTheme() {
  root.dataset.theme = stored("theme") ?? (darkScreen.matches ? "dark" : "light");
  render();
}

const ACTIONS = {
  language: () => (root.lang = stored("language", isChinese() ? "en" : "zh-CN")),
  theme: () =>
    (root.dataset.theme = stored("theme", root.dataset.theme === "dark" ? "light" : "dark")),
  page: ({ page }) => wish({ page: Number(page) }),
  fold: ({ key }) => state.opened.delete(key) || state.opened.add(key),
  close: () => byId("detail").close(),
  find({ find }) {
    byId("find").value = find;
    byId("find").focus();
    wish({ find });
  },
  pause() {
    state.paused = !state.paused;
    refresh();
  },
  chip({ node, key }) {
    state.chosen = { node, chip: key };
    render();
    byId("detail").showModal();
  },
};

document.addEventListener("click", (event) => {
  const button = event.target.closest("[data-do]");
  if (!button) return;
  ACTIONS[button.dataset.do](button.dataset);
  render();
});
document.addEventListener("input", ({ target }) => {
  if (target.id === "find") wish({ find: target.value }, TYPING_MS);
  if (target.id === "namespace") wish({ namespace: target.value });
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.id === "find") return moveByArrow(event);
  event.preventDefault();
  byId("find").focus();
});
document.addEventListener("visibilitychange", () => document.hidden || state.paused || refresh());
byId("detail").addEventListener("close", () => (state.chosen = null));
darkScreen.addEventListener("change", followTheme);

root.lang = stored("language") ?? (navigator.language.startsWith("zh") ? "zh-CN" : "en");
followTheme();
byId("find").value = state.wish.find;
refresh();
