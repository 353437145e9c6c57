// All that the page knows. It changes only through `update`, and each view redraws on the parts that it watches.
export const state = {
  view: sessionStorage.view ?? "", // label, group, audit, check, rows or labels
  review: null, // the server's summary
  card: null, // the row or group on screen
  draft: [], // its unsaved marks, or its ticked labels
  out: [], // keys of the group's rows that are struck out
  past: [], // earlier pairs of those two, for undo
  selection: { anchor: 0, cursor: 0 }, // among the words, or the group's rows
  query: "",
  current: null, // the choice that the arrows have moved to
  columns: [], // shown beside the text
  filter: {},
  found: null,
  message: "",
  error: "",
  busy: false,
};
const watchers = [];

export const watch = (names, draw) => watchers.push({ names, draw });

export function update(changes) {
  Object.assign(state, changes);
  sessionStorage.view = state.view;
  for (const { names, draw } of watchers) {
    if ((state.review || names.includes("error")) && names.some((name) => name in changes)) draw(state);
  }
}

export const isGroup = ({ card }) => card?.rows.length > 1;
export const needsSave = ({ card }) => Boolean(card) && card.widget !== "one";
export const isUnsaved = (now) => needsSave(now) && now.past.length > 0;
