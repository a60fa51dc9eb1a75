// Keeps each [data-live] element up to date, for as long as the server's answer has a [data-poll].

import { alertWith, fetchPage, renew } from "./requests.js";

const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 1500;

async function poll({ poll: url, then }) {
  for (let pause = FIRST_PAUSE_MS; ; pause = Math.min(1.3 * pause, LONGEST_PAUSE_MS)) {
    await new Promise((resolve) => setTimeout(resolve, pause));
    if (document.hidden) continue;
    try {
      const page = await fetchPage(url);
      renew(page, "[data-live]");
      if (failing) alertWith("");
      failing = false;
      if (!page.querySelector("[data-poll]")) break;
    } catch (error) {
      alertWith(error.message);
      failing = true;
    }
  }
  if (then === "reload") location.reload();
}

let failing = false;
const polled = document.querySelector("[data-poll]");
if (polled) poll(polled.dataset);
