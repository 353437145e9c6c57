// All that a person can do. The page moves on only once the server has the event on disk.
import { call } from "./api.js";
import { noteSuccessor } from "./merging.js";
import { isUnsaved, state, update } from "./store.js";

let [sent, searched] = [0, 0];

async function send(action, body = {}, message = "") {
  if (state.busy) return false;
  sent += 1;
  const { query } = state; // cleared now, so that what is typed meanwhile stays whole
  update({ busy: true, error: "", message, ...(query ? { query: "", current: null } : {}) });
  try {
    const answer = await call(action, { view: state.view, columns: state.columns, ...body });
    update({ message: "", ...answer, ...("card" in answer ? opened(answer.card) : {}), busy: false });
    if (state.view === "rows") find();
    return !answer.error;
  } catch (error) {
    update({ busy: false, message: "", error: error.message, query: state.query || query });
    return false;
  }
}

// The person's own marks come before the model's.
function opened(card) {
  let draft = [];
  if (card?.widget === "several") draft = card.chosen.map((label) => card.labels[label]);
  if (card?.widget === "spans") draft = card.spans.map(([start, end, label]) => ({ start, end, type: card.labels[label] }));
  const mine = card?.undone ?? card?.rows[0].mine;
  return { draft: Array.isArray(mine) ? mine : draft, out: [], past: [], selection: { anchor: 0, cursor: 0 }, current: null };
}

const mayLeave = () => !isUnsaved(state) || confirm("Leave this row without saving it?");

export async function show(view, key) {
  const message = view === "check" && !key ? "Checking the table's labels…" : state.review ? "" : "Loading…";
  if (mayLeave()) await send("show", { view, open: key ? [key] : [] }, message);
}

// With no label, the rows are skipped. Rows that are struck out of a group stay as they were.
export async function decide(label) {
  const { card, out } = state;
  if (!card) return false;
  const kept = card.rows.filter(({ key }) => !out.includes(key));
  const rows = kept.length ? kept.map(({ key, over }) => ({ key, over, label })) : card.rows.map(({ key, over }) => ({ key, over }));
  return send("decide", { mode: card.mode, rows });
}

export const save = () => decide(state.draft);
export const skip = () => decide(null);

export function settle(verdicts) {
  if (!state.busy) verdicts.forEach(noteSuccessor);
  return send("settle", { verdicts }, verdicts.length > 1 ? "Learning the labels…" : "");
}

export function editLabel(edit) {
  if (!state.busy) noteSuccessor(edit);
  return send("edit", { edit });
}

export async function undo() {
  if (state.past.length) update({ ...state.past.at(-1), past: state.past.slice(0, -1) });
  else if (state.review.undo) await send("undo", { undo: state.review.undo });
}

export async function write() {
  if (!isUnsaved(state) || (await save())) await send("write", {}, "Labelling the whole table…");
}

export function revise(changes) {
  const { busy, draft, out, past } = state;
  if (!busy) update({ ...changes, past: [...past, { draft, out }], query: "", current: null });
}

const toggled = (list, one) => (list.includes(one) ? list.filter((other) => other !== one) : [...list, one]);
export const tick = (name) => revise({ draft: toggled(state.draft, name) });
export const strike = (key) => revise({ out: toggled(state.out, key) });

export async function showColumns(columns) {
  update({ columns });
  if (state.view === "rows") find();
  if (!state.card) return;
  const { card } = state;
  const fresh = await call("show", { view: state.view, columns, open: card.rows.map(({ key }) => key) }).catch(() => null);
  if (!fresh || card !== state.card) return;
  update({ card: { ...card, rows: card.rows.map((row, i) => ({ ...row, columns: fresh.card.rows[i].columns })) } });
}

export async function find(filter = state.filter) {
  searched += 1;
  const turn = searched;
  update({ filter });
  const answer = await call("search", { filter, columns: state.columns }).catch((error) => ({ error: error.message }));
  if (turn === searched) update(answer);
}

// A finished refit updates the figures, but never the card under the person's fingers.
export async function poll() {
  if (state.busy || !state.review?.refitting) return;
  const turn = sent;
  const answer = await call("summary", {}).catch(() => null);
  if (answer && turn === sent) update(answer);
}
