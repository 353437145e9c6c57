export const byId = (id) => document.getElementById(id);

// Strings among the children become text nodes, so no row's text is ever read as HTML.
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}
