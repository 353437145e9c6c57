import { byId, make } from "./dom.js";
import { Marker } from "./marker.js";

const token = location.hash.slice(1);
const search = byId("search");
const percent = (share) => `${Math.round(100 * share)}%`;
const plain = (text) => text.toLowerCase().replace(/[\s_]+/g, " ").trim();
let state = { mode: "label" };
let [choices, current, marker, busy, calls] = [[], 0, null, false, 0];

async function call(action, body = {}) {
  const headers = { "Content-Type": "application/json", "X-Likewise-Token": token };
  const request = { method: "POST", headers, body: JSON.stringify({ mode: state.mode, ...body }) };
  const response = await fetch(`/api/${action}`, request).catch(() => null);
  if (!response) throw new Error("likewise has stopped, so that was not kept. Start it again; earlier labels are safe.");
  if (response.status === 403) throw new Error("Open the address that `likewise review` printed, with all that follows the #.");
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

// The page moves on only once the server has the step on disk.
async function act(action, body) {
  if (busy) return;
  [busy, calls] = [true, calls + 1];
  if (action === "write") tell("Labelling the whole table…");
  try {
    state = await call(action, body);
    search.value = "";
    tell(state.message || state.problem, Boolean(state.problem));
    drawRow();
    drawSide(state);
  } catch (error) {
    tell(error.message, true);
  }
  busy = false;
  search.focus();
}

function tell(text, isError = false) {
  Object.assign(byId("message"), { textContent: text, hidden: !text, className: isError ? "error" : "" });
}

function drawRow() {
  const { row, kind, mode } = state;
  marker = row && kind === "entities" ? new Marker(row, state.labels) : null;
  const heading = (i) => (kind === "pairs" ? [make("h2", {}, state.columns[i])] : []);
  const texts = row ? row.texts.flatMap((text, i) => [...heading(i), make("p", { dir: "auto" }, text)]) : [make("p", {}, "Every row has been seen.")];
  byId("row").replaceChildren(...(marker ? [marker.element] : texts));
  byId("row").scrollTop = 0;
  byId("title").textContent = state.title;
  byId("confirm").hidden = !marker;
  byId("undo").disabled = !state.recent.length;
  byId("keys").textContent = marker
    ? "← → move, Shift extends, a number marks, Delete clears, Enter saves"
    : "A number or Enter chooses, ↑ ↓ move, typing searches";
  for (const one of ["label", "audit"]) byId(`mode-${one}`).ariaPressed = one === mode;
  search.placeholder = state.closed ? "Search the labels" : "Search the labels, or type a new one";
  drawChoices();
}

function drawChoices() {
  const [query, labels] = [plain(search.value), marker ? marker.labels : state.labels];
  const likely = new Map(state.row ? state.row.likely : []);
  const all = labels.map((name, i) => ({ name, share: likely.get(i), about: state.descriptions[i] || "" }));
  if (!marker) all.sort((a, b) => (b.share ?? -1) - (a.share ?? -1) || a.name.localeCompare(b.name));
  const found = all.filter((one) => query.split(" ").every((word) => plain(`${one.name} ${one.about}`).includes(word)));
  const exact = found.filter((one) => plain(one.name) === query);
  choices = state.row ? [...exact, ...found.filter((one) => !exact.includes(one))] : [];
  if (state.row && query && !exact.length && !state.closed) choices.push({ name: search.value.trim(), about: "new label" });
  byId("choices").replaceChildren(...choices.map((one, i) => choiceElement(one, !query && i < 9 ? `${i + 1}` : "")));
  // An audit or an entity has no first choice, so that Enter cannot choose by accident.
  moveTo(query || (!marker && likely.size) ? 0 : -1);
}

function choiceElement({ name, about, share }, key) {
  const bar = share === undefined ? [] : [make("progress", { value: share }), make("span", { className: "share" }, percent(share))];
  const parts = [make("kbd", {}, key), make("span", { className: "name" }, name), make("span", { className: "quiet" }, about), ...bar];
  return make("li", { onclick: () => choose(name) }, ...parts);
}

function moveTo(place) {
  current = Math.min(place, choices.length - 1);
  [...byId("choices").children].forEach((one, i) => one.classList.toggle("current", i === current));
  byId("choices").children[Math.max(0, current)]?.scrollIntoView({ block: "nearest" });
}

function drawSide({ labelled, rows, refitting, audit, recent }) {
  byId("count").textContent = labelled.toLocaleString();
  byId("total").textContent = `labelled, of ${rows.toLocaleString()} rows`;
  byId("model").textContent = refitting ? "Learning from your labels…" : "Every label is saved as you go.";
  const [history, last] = [audit.history, audit.history.at(-1)];
  byId("accuracy").textContent = last ? percent(last[0]) : "";
  byId("interval").textContent = last ? `95% interval ${percent(last[1])} to ${percent(last[2])}` : "";
  const skipped = audit.skipped ? `, not counting ${audit.skipped} skipped` : "";
  byId("audited").textContent = last ? `From ${history.length} random rows${skipped}.` : "Audit some random rows to measure it.";
  const points = (column) => history.map((one, i) => `${(100 * i) / Math.max(1, history.length - 1)},${100 - 100 * one[column]}`);
  byId("funnel").toggleAttribute("hidden", history.length < 2);
  byId("funnel").firstElementChild.setAttribute("points", [...points(1), ...points(2).reverse()].join(" "));
  byId("funnel").lastElementChild.setAttribute("points", points(0).join(" "));
  byId("recent").replaceChildren(...recent.map((one) => make("li", {}, make("b", {}, `${one.label}`), make("span", { className: "quiet" }, one.text))));
}

const record = (label) => state.row && act("record", { key: state.row.key, label });

function choose(name) {
  if (!marker) return record(name);
  marker.mark(name);
  search.value = "";
  drawChoices();
  search.focus();
}

function commandFor({ key, code, altKey, ctrlKey, metaKey, shiftKey }) {
  const typing = search.value !== "";
  if (altKey && code === "KeyS") return () => record(null);
  if ((ctrlKey || metaKey) && key === "z" && !typing) return () => act("undo");
  if (altKey || ctrlKey || metaKey) return null;
  if (key === "ArrowDown" || key === "ArrowUp") return () => moveTo(Math.max(0, current + (key === "ArrowDown" ? 1 : -1)));
  if (key === "Escape") return () => ((search.value = ""), drawChoices());
  if (key === "Enter" && document.activeElement.tagName !== "BUTTON") {
    return () => (choices[current] ? choose(choices[current].name) : marker && record(marker.spans));
  }
  if (typing) return null;
  // Where a label starts with a digit, that digit searches instead.
  if (/^[1-9]$/.test(key) && choices[key - 1] && !state.labels.some((name) => name.startsWith(key))) return () => choose(choices[key - 1].name);
  if (marker && (key === "ArrowLeft" || key === "ArrowRight")) return () => marker.select(marker.cursor + (key === "ArrowRight" ? 1 : -1), shiftKey);
  if (marker && (key === "Delete" || key === "Backspace")) return () => marker.mark(null);
  return null;
}

document.onkeydown = (event) => {
  const command = event.isComposing ? null : commandFor(event);
  if (!command) return;
  event.preventDefault();
  if (!event.repeat || event.key.startsWith("Arrow")) command();
};
search.oninput = drawChoices;
byId("skip").onclick = () => record(null);
byId("undo").onclick = () => act("undo");
byId("confirm").onclick = () => record(marker.spans);
byId("write").onclick = () => act("write");
for (const mode of ["label", "audit"]) byId(`mode-${mode}`).onclick = () => act("state", { mode });

// A finished refit updates the figures, but never the row or the choices under the person's fingers.
setInterval(async () => {
  if (busy || !state.refitting) return;
  const before = calls;
  const fresh = await call("state").catch(() => null);
  if (!fresh || before !== calls) return;
  state.refitting = fresh.refitting;
  drawSide(fresh);
}, 1000);
act("state");
