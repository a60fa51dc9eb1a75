// The form of a new experiment. The server checks it after each change, and writes the spec.

import { alertWith, fetchPage, openExperiment, renew, send } from "./requests.js";
import { watchUploads } from "./upload.js";

const form = document.getElementById("editor");
// Checks run one after another, so that a slow answer cannot overwrite a newer one.
let checks = Promise.resolve();

function check(changed = "") {
  checks = checks.then(async () => {
    try {
      const body = new URLSearchParams(new FormData(form));
      const url = `/new?${new URLSearchParams({ changed })}`;
      const page = await fetchPage(url, { method: "POST", body });
      renew(page, `[data-follows="${changed}"]`);
      renew(page, "[data-live]:not(.parameter *)");
      showParameterFaults(page);
      alertWith("");
      return page.getElementById("outlook").dataset.spec;
    } catch (error) {
      alertWith(error.message);
    }
  });
  return checks;
}

/** The server lists the lines that are filled in first, so lines are matched by name. */
function showParameterFaults(page) {
  const nameOf = (line) => line.querySelector("[name=parameter]").value.trim();
  const fresh = new Map([...page.querySelectorAll(".parameter")].map((l) => [nameOf(l), l]));
  for (const line of form.querySelectorAll(".parameter")) {
    const fault = fresh.get(nameOf(line))?.querySelector(".fault").textContent;
    line.querySelector(".fault").textContent = fault ?? "";
  }
}

function keepALineBlank() {
  const last = [...form.querySelectorAll(".parameter")].at(-1);
  if (!last.querySelector("[name=parameter]").value) return;
  const blank = last.cloneNode(true);
  const [values, fault] = [blank.querySelector("[name=typed]"), blank.querySelector(".fault")];
  for (const input of blank.querySelectorAll("input")) input.value = "";
  values.id += "+";
  fault.id = `${values.id}-fault`;
  values.setAttribute("aria-describedby", fault.id);
  last.after(blank);
}

function focusFirstFault() {
  const field = form.querySelector("p.fault:not(:empty)")?.parentElement;
  field?.closest("details")?.setAttribute("open", "");
  field?.querySelector("[aria-describedby]")?.focus();
}

form.addEventListener("change", ({ target }) => {
  keepALineBlank();
  check(target.name);
});

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const button = form.querySelector("button");
  button.disabled = true;
  try {
    const body = await check();
    if (!body) return focusFirstFault();
    const headers = { "Content-Type": "application/json", Prefer: "wait=1" };
    await openExperiment(await send("/v1/experiments", { method: "POST", headers, body }));
  } catch (error) {
    alertWith(error.message);
  } finally {
    button.disabled = false;
  }
});

watchUploads(document.getElementById("upload"), (id) => {
  document.getElementById("dataset.id").add(new Option(id, id, true, true));
  return check("dataset.id");
});
