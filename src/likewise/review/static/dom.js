export const byId = (id) => document.getElementById(id);

// Strings among the children become text nodes, so no row's text is ever read as HTML.
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export const percent = (share) => `${Math.round(100 * share)}%`;
export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
export const quiet = (...children) => make("span", { className: "quiet" }, ...children);

// The second click of a double click would land on a row that nobody has read.
export const once = (action) => (event) => event.detail > 1 || action(event);
export const button = (action, properties, ...children) => make("button", { type: "button", onclick: once(action), ...properties }, ...children);

// Only when the data has changed, or a refit would take the focus away. The focus stays at its place in the list.
const drawn = new WeakMap();
const controls = (child) => (child ? [...(child.elements ?? [child])] : []);
export function redraw(parent, data, children) {
  if (drawn.get(parent) === JSON.stringify(data)) return;
  drawn.set(parent, JSON.stringify(data));
  const focused = [...parent.children].findIndex((child) => child.contains(document.activeElement));
  const place = controls(parent.children[focused]).indexOf(document.activeElement);
  parent.replaceChildren(...children());
  controls(parent.children[Math.min(focused, parent.children.length - 1)])[place]?.focus();
}

export const beside = (columns) =>
  make("span", { className: "beside" }, ...columns.map(([name, cell]) => quiet(make("bdi", {}, name), ": ", make("bdi", {}, cell))));
