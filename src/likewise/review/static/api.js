// A tab's name lasts through a reload. It is stored only between pages, so a duplicated tab gets its own.
const tab = sessionStorage.tab ?? crypto.randomUUID();
addEventListener("pagehide", () => (sessionStorage.tab = tab));
addEventListener("pageshow", () => delete sessionStorage.tab);

// Sent again if the answer is lost. The id makes it count once.
export async function call(action, body) {
  const headers = { "Content-Type": "application/json", "X-Likewise-Token": location.hash.slice(1) };
  const request = { method: "POST", headers, body: JSON.stringify({ tab, id: crypto.randomUUID(), ...body }) };
  const send = () => fetch(`/api/${action}`, request);
  const response = await send().catch(send).catch(() => null);
  if (!response) throw new Error("likewise has stopped, so that was not kept. Start it again; earlier labels are safe.");
  if (response.status === 403) throw new Error("Open the address that `likewise review` printed last, with all that follows the #.");
  const answer = await response.json().catch(() => ({ error: "That failed. The terminal says why." }));
  if (!response.ok) throw new Error(answer.error);
  return answer;
}
