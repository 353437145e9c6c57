// Marks entities in one text. Places count code points, as the server's do.
import { revise } from "./actions.js";
import { button, byId, make } from "./dom.js";
import { state, update } from "./store.js";

let dragging = false; // whether the press has met a word yet

// A mark may start or end inside a word, which then becomes two.
function words({ card, draft }) {
  const edges = [...new Set(draft.flatMap(({ start, end }) => [start, end]))].sort((a, b) => a - b);
  return card.words.flatMap(([start, end]) => {
    const cuts = [start, ...edges.filter((edge) => start < edge && edge < end), end];
    return cuts.slice(1).map((cut, i) => [cuts[i], cut]);
  });
}

const range = ({ anchor, cursor }) => [Math.min(anchor, cursor), Math.max(anchor, cursor)];

export function select(word, extend) {
  const cursor = Math.max(0, Math.min(words(state).length - 1, word));
  update({ selection: { cursor, anchor: extend ? state.selection.anchor : cursor } });
}

// With no type, the marks under the selection are removed.
export function mark(type) {
  const [first, last] = range(state.selection);
  const chosen = words(state).slice(first, last + 1);
  if (!chosen.length) return;
  const [start, end] = [chosen[0][0], chosen.at(-1)[1]];
  const kept = state.draft.filter((span) => span.end <= start || end <= span.start);
  revise({ draft: type ? [...kept, { start, end, type }] : kept });
  select(last, false);
}

function point(event) {
  if (event.type === "mousedown") dragging = event.shiftKey;
  event.preventDefault();
  if (!event.buttons || !event.target.dataset.word) return;
  select(Number(event.target.dataset.word), dragging);
  dragging = true;
}

export function markedText(now) {
  const characters = Array.from(now.card.rows[0].texts[0]);
  const element = make("p", { className: "marking", dir: "auto", onmouseover: point });
  const types = [...now.card.labels, ...now.draft.map(({ type }) => type)];
  let [at, parent, open] = [0, element, null];
  words(now).forEach(([start, end], i) => {
    const span = now.draft.find((one) => one.start < end && start < one.end);
    if (span !== open) parent = element;
    parent.append(characters.slice(at, start).join(""));
    if (span && span !== open) {
      const box = element.appendChild(make("mark"));
      const remove = () => revise({ draft: state.draft.filter((one) => one !== span) });
      box.style.setProperty("--hue", 215 + 137 * types.indexOf(span.type));
      parent = box.appendChild(make("span"));
      box.appendChild(button(remove, { ariaLabel: `Remove the mark ${span.type}`, tabIndex: -1 })).dataset.type = span.type;
    }
    parent.appendChild(make("span", { className: "word" }, characters.slice(start, end).join(""))).dataset.word = i;
    [at, open] = [end, span];
  });
  return element;
}

export function drawSelection({ selection }) {
  const [first, last] = range(selection);
  const all = byId("row").querySelectorAll(".word");
  for (const [i, word] of all.entries()) word.classList.toggle("selected", first <= i && i <= last);
  all[selection.cursor]?.scrollIntoView({ block: "nearest" });
}

byId("row").addEventListener("mousedown", (event) => state.card?.widget === "spans" && point(event));
