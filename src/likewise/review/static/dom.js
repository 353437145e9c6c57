export const byId = (id) => document.getElementById(id);

// Strings among the children become text nodes, so no row's text is ever read as HTML.
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export const percent = (share) => `${Math.round(100 * share)}%`;
export const quiet = (...children) => make("span", { className: "quiet" }, ...children);

// The second click of a double click would land on a row that nobody has read.
export const once = (action) => (event) => event.detail > 1 || action(event);
export const button = (action, properties, ...children) => make("button", { type: "button", onclick: once(action), ...properties }, ...children);

export const beside = (columns) =>
  make("span", { className: "beside" }, ...columns.map(([name, cell]) => quiet(make("bdi", {}, name), ": ", make("bdi", {}, cell))));
