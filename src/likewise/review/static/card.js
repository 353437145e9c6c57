// The row or group on screen.
import { toggle } from "./actions.js";
import { digitsChoose, shortcut } from "./choices.js";
import { beside, button, byId, make } from "./dom.js";
import { drawSelection, markedText } from "./marker.js";
import { isGroup, needsSave, watch } from "./store.js";

const HELP = {
  one: "Type or ↑ ↓, then Enter",
  several: "Type or ↑ ↓, then Enter ticks a label. Enter alone saves",
  spans: "← → move, Shift extends, a label marks, Delete clears, Enter saves",
  group: "↑ ↓ and Space strike a row out. Enter labels the rest",
};
let drawn = null;

function single(now) {
  const [row] = now.card.rows;
  if (now.card.widget === "spans") return [markedText(now), beside(row.columns)];
  const heading = (i) => now.review.headings.slice(i, i + 1).map((name) => make("h2", {}, name));
  const className = row.texts.length > 1 ? "half" : "";
  return [...row.texts.flatMap((text, i) => [...heading(i), make("p", { dir: "auto", className }, text)]), beside(row.columns)];
}

function member(now, { key, texts, columns }, i) {
  const body = make("span", { className: "body" }, ...texts.map((text) => make("span", { dir: "auto" }, text)), beside(columns));
  const properties = { className: "member", ariaPressed: now.draft.includes(key), tabIndex: -1 };
  return button(() => toggle(key), properties, make("kbd", {}, shortcut(i, digitsChoose(now))), body);
}

function note({ card, draft, struck, view }) {
  if (!card) return "";
  if (card.rows.length > 1) return `Strike out the rows that do not belong. One label goes to the other ${card.rows.length - draft.length}.`;
  if (card.mode === "audit") return "A random row, without suggestions.";
  if (struck.includes(card.rows[0].key)) return "You struck this row out. Which label does it have?";
  return card.blind && view !== "audit" ? "This row was set aside for the audit, so it has no suggestion." : "";
}

watch(["card", "draft", "struck"], (now) => {
  const { card, view } = now;
  const scrolled = card === drawn ? (byId("row").querySelector("p")?.scrollTop ?? 0) : 0;
  const end = make("p", {}, view === "audit" ? "No row is left to audit." : "Every row has been seen.");
  byId("work").hidden = !card && ["rows", "labels"].includes(view);
  byId("row").replaceChildren(...(!card ? [end] : isGroup(now) ? card.rows.map((row, i) => member(now, row, i)) : single(now)));
  byId("row").classList.toggle("group", isGroup(now));
  byId("row").querySelector("p")?.scrollTo(0, scrolled);
  byId("note").textContent = note(now);
  byId("keys").textContent = card ? HELP[isGroup(now) ? "group" : card.widget] : "";
  byId("skip").disabled = !card;
  byId("confirm").hidden = !needsSave(now);
  byId("confirm").textContent = now.draft.length ? "Save and go on" : "Save as none";
  drawn = card;
});

watch(["card", "draft", "struck", "selection"], (now) => {
  drawSelection(now);
  const members = byId("row").querySelectorAll(".member");
  for (const [i, one] of members.entries()) one.classList.toggle("current", i === now.selection.cursor);
  members[now.selection.cursor]?.scrollIntoView({ block: "nearest" });
});
