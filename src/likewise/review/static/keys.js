// The keyboard.
import { save, skip, strike, undo } from "./actions.js";
import { choices, choose, currentChoice, digitsChoose } from "./choices.js";
import { change, keep } from "./doubt.js";
import { byId } from "./dom.js";
import { mark, select } from "./marker.js";
import { isGroup, needsSave, state, update } from "./store.js";

const within = (place, count) => Math.max(0, Math.min(count - 1, place));

const pick = (place) => choices(state)[place] && choose(choices(state)[place].name);
const strikeAt = (place) => state.card.rows[place] && strike(state.card.rows[place].key);
const moveChoice = (step) => update({ current: within(currentChoice(state) + step, choices(state).length) });

function enter() {
  const choice = choices(state)[currentChoice(state)];
  if (choice) choose(choice.name);
  else if (needsSave(state) && !state.query) save();
}

function move(step) {
  if (isGroup(state) && !state.query) update({ selection: { cursor: within(state.selection.cursor + step, state.card.rows.length) } });
  else moveChoice(step);
}

function scroll(pages) {
  for (const text of byId("row").querySelectorAll("p")) text.scrollBy(0, pages * text.clientHeight);
}

function onCard({ key, code, altKey, shiftKey, target }) {
  const onControl = target.matches("button, summary");
  if (altKey && /^Digit[1-9]$/.test(code) && !state.query) return () => (isGroup(state) ? strikeAt : pick)(code.at(-1) - 1);
  if (altKey) return code === "KeyS" ? skip : null;
  if (key === "ArrowDown" || key === "ArrowUp") return () => move(key === "ArrowDown" ? 1 : -1);
  if (key === "PageDown" || key === "PageUp") return () => scroll(key === "PageUp" ? -0.8 : 0.8);
  if (key === "Escape") return () => update({ query: "", current: null });
  if (key === "Enter" && !onControl) return enter;
  if (state.query) return null;
  if (key === " " && isGroup(state) && !onControl) return () => strikeAt(state.selection.cursor);
  if (/^[1-9]$/.test(key) && digitsChoose(state)) return () => pick(key - 1);
  if (isGroup(state)) return { ArrowLeft: () => moveChoice(-1), ArrowRight: () => moveChoice(1) }[key];
  if (state.card.doubt) return { ArrowLeft: keep, ArrowRight: change }[key];
  if (state.card.widget !== "spans") return null;
  const forward = byId("row").querySelector("p").matches(":dir(rtl)") ? "ArrowLeft" : "ArrowRight";
  if (key === "ArrowLeft" || key === "ArrowRight") return () => select(state.selection.cursor + (key === forward ? 1 : -1), shiftKey);
  return key === "Delete" || key === "Backspace" ? () => mark(null) : null;
}

// In a box with typing of its own, Ctrl+Z is the browser's.
const typedIn = new WeakSet();
document.addEventListener("input", ({ target, inputType }) => {
  if (inputType === "historyUndo" && target.value === target.defaultValue) typedIn.delete(target);
  else if (inputType && target.id !== "search") typedIn.add(target);
});
document.addEventListener("submit", ({ target }) => {
  for (const box of target.elements) typedIn.delete(box);
});

function commandFor(event) {
  const { key, code, ctrlKey, metaKey, shiftKey, target } = event;
  if (event.isComposing || !state.review) return null;
  const isZ = /^[a-z]$/i.test(key) ? key.toLowerCase() === "z" : code === "KeyZ";
  if (ctrlKey || metaKey) return isZ && !shiftKey && !state.query && !typedIn.has(target) ? undo : null;
  if (!state.card || target.matches("input:not(#search), select")) return null;
  // Typing goes to the search box, wherever the last click was.
  if (/^\S$/u.test(key) || ["Dead", "Process"].includes(key)) byId("search").focus({ preventScroll: true });
  return onCard(event);
}

document.onkeydown = (event) => {
  if (event.repeat && event.key === "Enter") return event.preventDefault(); // or it would accept one proposal after another
  const command = commandFor(event);
  if (!command) return;
  event.preventDefault();
  const onlyMoves = /^(Arrow|Page)/.test(event.key) && command !== keep && command !== change;
  if (!event.repeat || onlyMoves) command();
};
