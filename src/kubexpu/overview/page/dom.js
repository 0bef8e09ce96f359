// Elements are made here and nowhere else, and strings only ever become text or attribute values.

const SVG = new Set(["svg", "path", "line", "circle", "text", "title"]);

/** `h("p.note", {title}, ...children)`. `vars` sets custom properties; empty children are skipped. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  const { vars = {}, ...attributes } = children[0]?.constructor === Object ? children.shift() : {};
  if (classes.length) element.classList.add(...classes.filter(Boolean));
  for (const [name, value] of Object.entries(vars)) element.style.setProperty(`--${name}`, value);
  for (const [name, value] of Object.entries(attributes)) {
    if (isPresent(value)) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat(Infinity).filter(isPresent));
  return element;
}

/** Changes only what differs, so that focus, selections and open lists outlast a refresh. */
export function draw(parent, ...children) {
  mendChildren(parent, h("div", ...children));
}

function mendChildren(parent, model) {
  const wanted = [...model.childNodes];
  const names = new Set(wanted.map(identity));
  for (const child of [...parent.childNodes]) if (!names.has(identity(child))) child.remove();
  wanted.forEach((child, place) => {
    let present = parent.childNodes[place];
    while (present && identity(present) !== identity(child)) present = present.nextSibling;
    if (present !== parent.childNodes[place] || !present) {
      parent.insertBefore(present ?? child, parent.childNodes[place] ?? null);
    }
    if (present) mend(present, child);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function mend(node, model) {
  if (node.nodeType === Node.TEXT_NODE) {
    if (node.data !== model.data) node.data = model.data;
    return;
  }
  for (const { name } of [...node.attributes]) {
    if (!model.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of model.attributes) {
    if (node.getAttribute(name) === value) continue;
    // The content security policy allows styles only through the object model.
    if (name === "style") node.style.cssText = value;
    else node.setAttribute(name, value);
  }
  mendChildren(node, model);
}

function identity(node) {
  return `${node.nodeName} ${node.dataset?.key ?? node.id ?? ""}`;
}

function isPresent(value) {
  return value !== null && value !== undefined && value !== false;
}
