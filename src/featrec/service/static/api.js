// Calls to the service. On a 401 the user is asked for the token, and the call is made again.

let asking = null;

function askForToken() {
  const dialog = document.querySelector("dialog");
  const input = dialog.querySelector("input");
  if (sessionStorage.getItem("token")) dialog.querySelector("h2").textContent = "That token was refused";
  asking ??= new Promise((resolve) => {
    dialog.onclose = () => {
      sessionStorage.setItem("token", input.validity.valid ? input.value : "");
      input.value = "";
      asking = null;
      resolve();
    };
    dialog.showModal();
  });
  return asking;
}

/** The raw response to a GET, or to a POST when there is a body (as JSON text). */
export async function send(path, body) {
  const token = sessionStorage.getItem("token");
  const headers = { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) };
  const response = await fetch(path, { method: body === undefined ? "GET" : "POST", headers, body });
  if (response.status !== 401) return response;
  if (token === sessionStorage.getItem("token")) await askForToken();
  return send(path, body);
}

export async function call(path, body) {
  const response = await send(path, JSON.stringify(body));
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.error);
  return reply;
}

/** Wraps calls so that one overtaken by a newer one never resolves: a slow reply cannot replace a fresh one. */
export function newestOnly() {
  let newest;
  return async (pending) => {
    newest = pending;
    const result = await pending;
    return newest === pending ? result : new Promise(() => {});
  };
}
