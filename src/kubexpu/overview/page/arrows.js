// Tab stops once in a group of buttons that has `data-arrows`. The arrow keys move within it.

export function moveByArrow(event) {
  const group = event.target.closest("[data-arrows]");
  if (!group || event.altKey || event.ctrlKey || event.metaKey) return;
  const buttons = [...group.querySelectorAll("button")];
  const place = buttons.indexOf(event.target);
  const ways = {
    ArrowLeft: () => buttons[place - 1],
    ArrowRight: () => buttons[place + 1],
    ArrowUp: () => inNextRow(event.target, buttons.slice(0, place).reverse()),
    ArrowDown: () => inNextRow(event.target, buttons.slice(place + 1)),
    Home: () => buttons[0],
    End: () => buttons.at(-1),
  };
  if (!Object.hasOwn(ways, event.key)) return;
  event.preventDefault();
  ways[event.key]()?.focus();
}

function inNextRow(start, following) {
  const box = (element) => element.getBoundingClientRect();
  const aside = (element) => Math.abs(box(element).left - box(start).left);
  const first = following.find((each) => box(each).top !== box(start).top);
  const row = following.filter((each) => first && box(each).top === box(first).top);
  return row.sort((one, other) => aside(one) - aside(other))[0];
}
