// A button with data-request="METHOD /path" calls the API, then shows the experiment it answers with.

import { alertWith, openExperiment, send } from "./requests.js";

document.addEventListener("click", async ({ target }) => {
  const button = target.closest("[data-request]");
  if (!button || (button.dataset.confirm && !confirm(button.dataset.confirm))) return;
  const [method, path] = button.dataset.request.split(" ");
  button.disabled = true;
  try {
    const response = await send(path, { method, headers: { Prefer: "wait=1" } });
    if (method === "DELETE") location.assign("/");
    else await openExperiment(response);
  } catch (error) {
    alertWith(error.message);
  } finally {
    button.disabled = false;
  }
});
