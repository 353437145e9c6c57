// The list of rows, its filters, and the columns to show beside each text.
import { find, show, showColumns } from "./actions.js";
import { beside, button, byId, make, percent, quiet } from "./dom.js";
import { state, watch } from "./store.js";

const form = byId("filters");
const PAGE = 50;

function filter() {
  const { words, status, label, below, column, value } = Object.fromEntries(new FormData(form));
  return { words, status, label, value, below: below ? Number(below) : null, column: column ? Number(column) : null, most: PAGE };
}

function entry({ key, text, label, confidence, status, mode, columns }) {
  const source = { mine: { label: "yours", audit: "audited", check: "checked" }[mode], table: "in the table", skipped: "skipped", open: label && `suggested, ${percent(confidence)}` };
  const body = make("span", { className: "body" }, make("span", { dir: "auto" }, text), beside(columns));
  const said = make("span", { className: "said" }, make("b", { dir: "auto" }, label), quiet(source[status]));
  return button(() => show("rows", key), { className: `member ${status}` }, body, said);
}

function offer(select, options) {
  const { value } = select;
  select.replaceChildren(select.firstElementChild, ...options.map(([text, name]) => make("option", { value: name }, text)));
  select.value = value;
  select.selectedIndex = Math.max(0, select.selectedIndex);
}

watch(["view", "card"], ({ view, card, review }) => {
  byId("rows").hidden = view !== "rows" || Boolean(card);
  offer(form.elements.label, review.labels.map((name) => [name, name]));
  offer(form.elements.column, review.columns.map((name, i) => [name, i]));
  if (!byId("rows").hidden) form.elements.words.focus();
  if (byId("shown").children.length) return;
  const box = (name, value) => make("label", {}, make("input", { type: "checkbox", value }), make("bdi", {}, name));
  byId("shown").replaceChildren(...review.columns.map(box));
});

watch(["found"], ({ found }) => {
  byId("found").replaceChildren(...(found.rows.length ? found.rows.map(entry) : [quiet("No row matches.")]));
  byId("more").hidden = !found.more;
});

form.oninput = () => find(filter());
form.onsubmit = (event) => event.preventDefault();
byId("more").onclick = () => find({ ...state.filter, most: state.found.rows.length + PAGE });
byId("shown").onchange = () => showColumns([...byId("shown").querySelectorAll(":checked")].map((box) => Number(box.value)));
