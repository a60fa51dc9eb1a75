// Uploads the file that is chosen or dropped, and again whenever a reading option changes.

import { send } from "./requests.js";

/** `onUpload` is given the id of each dataset that `zone` uploads. */
export function watchUploads(zone, onUpload) {
  const picker = zone.querySelector("[type=file]");
  const status = zone.querySelector("[role=status]");

  function report(message, className = "aside") {
    Object.assign(status, { textContent: message, className });
  }

  async function upload() {
    const [file] = picker.files;
    if (!file) return;
    const given = [...zone.querySelectorAll("[name^='read.']")].filter(({ value }) => value);
    const options = new URLSearchParams(given.map((o) => [o.name.replace("read.", ""), o.value]));
    report(`Reading ${file.name}…`);
    try {
      const response = await send(`/v1/datasets?${options}`, { method: "POST", body: file });
      await onUpload((await response.json()).id);
      report(`Uploaded ${file.name}.`);
    } catch (error) {
      report(error.message, "fault");
      zone.querySelector("details").open = true;
    }
  }

  zone.addEventListener("change", (event) => {
    event.stopPropagation();
    upload();
  });
  // A browser reports no change when the same file, since corrected, is chosen again.
  picker.addEventListener("click", () => (picker.value = ""));
}
