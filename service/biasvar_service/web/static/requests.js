// Talks to the server, and puts parts of its answers into the page.

/** The response, or an error that says what the server found wrong. */
export async function send(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error("The server cannot be reached. Check that it is running, then try again.");
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  const message = problem.detail ?? `The server answered: ${response.status} ${response.statusText}`;
  throw new Error(message[0].toUpperCase() + message.slice(1));
}

export async function fetchPage(url, options) {
  const response = await send(url, options);
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

/** Replaces each element that `selector` finds with its namesake in `page`, if that differs. */
export function renew(page, selector) {
  const focused = document.activeElement.id;
  for (const element of document.querySelectorAll(selector)) {
    const fresh = page.getElementById(element.id);
    if (fresh && !fresh.isEqualNode(element)) element.replaceWith(fresh.cloneNode(true));
  }
  if (document.activeElement.id !== focused) document.getElementById(focused)?.focus();
}

/** Shows a message at the top of the window. An empty one takes it away. */
export function alertWith(message) {
  document.getElementById("alert").textContent = message;
}

export async function openExperiment(response) {
  const { id } = await response.json();
  location.assign(`/experiments/${encodeURIComponent(id)}`);
}
