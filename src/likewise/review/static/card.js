// The row or group on screen.
import { strike } from "./actions.js";
import { shortcut } from "./choices.js";
import { beside, button, byId, counted, make } from "./dom.js";
import { drawSelection, markedText } from "./marker.js";
import { isGroup, needsSave, watch } from "./store.js";

const HELP = {
  one: "Type or ↑ ↓, then Enter",
  several: "Type or ↑ ↓, then Enter ticks a label. Enter alone saves",
  spans: "← → move, Shift extends, a label marks, Delete clears, Enter saves",
  group: "↑ ↓ and Space strike a row out. Type or ← →, then Enter",
};
const END = { audit: "No row is left to audit.", check: "No suspect label is left." };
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
  const properties = { className: "member", ariaPressed: now.out.includes(key), tabIndex: -1 };
  return button(() => strike(key), properties, make("kbd", {}, shortcut(i, false)), body);
}

function note({ card, out, view }) {
  if (!card) return "";
  if (card.rows.length > 1) return `Strike out the rows that do not belong. Your answer goes to ${counted(card.rows.length - out.length, "row")}.`;
  if (card.mode === "audit") return "A random row, without suggestions.";
  if (card.doubt) return `This row's label may be wrong. Suspects left: ${card.doubt.left}.`;
  if (card.mode === "check") return "The table gives this row a label. Yours replaces it in the written table.";
  return card.blind && view !== "audit" ? "This row was set aside for the audit, so it has no suggestion." : "";
}

watch(["card", "draft", "out"], (now) => {
  const { card, view } = now;
  const scrolled = card === drawn ? (byId("row").querySelector("p")?.scrollTop ?? 0) : 0;
  const end = make("p", {}, END[view] ?? "Every row has been seen.");
  byId("work").hidden = !card && ["rows", "labels"].includes(view);
  byId("row").replaceChildren(...(!card ? [end] : isGroup(now) ? card.rows.map((row, i) => member(now, row, i)) : single(now)));
  byId("row").classList.toggle("group", isGroup(now));
  byId("row").querySelector("p")?.scrollTo(0, scrolled);
  byId("note").textContent = note(now);
  byId("keys").textContent = card ? HELP[isGroup(now) ? "group" : card.widget] : "";
  byId("answer").hidden = !card;
  byId("confirm").hidden = !needsSave(now);
  byId("confirm").textContent = now.draft.length ? "Save and go on" : "Save as none";
  drawn = card;
});

watch(["card", "draft", "out", "selection"], (now) => {
  drawSelection(now);
  const members = byId("row").querySelectorAll(".member");
  for (const [i, one] of members.entries()) one.classList.toggle("current", i === now.selection.cursor);
  members[now.selection.cursor]?.scrollIntoView({ block: "nearest" });
});
