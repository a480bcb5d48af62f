"use strict";

const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60], ["second", 1]];
const PATIENCE_MS = 15000;
const relative = new Intl.RelativeTimeFormat(document.documentElement.lang);
const byId = (id) => document.getElementById(id);
const parsed = (html) => new DOMParser().parseFromString(html, "text/html");

function tick() {
  for (const time of document.querySelectorAll("time[data-seconds]")) {
    time.dataset.shownAt ||= Date.now();
    const given = Number(time.dataset.seconds);
    const passed = (Date.now() - time.dataset.shownAt) / 1000;
    const seconds = Math.max(1, given > 0 ? given - passed : passed - given);
    const [unit, size] = UNITS.find(([, size]) => seconds >= 2 * size || size === 1);
    time.textContent = relative.format(Math.floor(seconds / size) * (given > 0 ? 1 : -1), unit);
  }
}

// Replaces only the parts that changed, so that scrolling, focus and a half-written comment stay.
function update(fresh) {
  const comment = document.querySelector("textarea")?.value;
  for (const part of document.querySelectorAll("[data-live]")) {
    const next = fresh.getElementById(part.id);
    if (!next) return location.assign(location.href);
    if (next.dataset.live !== part.dataset.live) part.replaceWith(next);
  }
  const field = document.querySelector("textarea");
  if (field && comment && !field.value) field.value = comment;
  document.title = fresh.title;
  Object.assign(document.body.dataset, fresh.body.dataset);
  tick();
}

async function refresh() {
  const abort = new AbortController();
  const timer = setTimeout(() => abort.abort(), PATIENCE_MS);
  try {
    const headers = { "Reach-Seen": document.body.dataset.version };
    const reply = await fetch(location.href, { headers, signal: abort.signal });
    if (reply.redirected) return location.assign(reply.url); // signed out
    if (reply.status === 200) update(parsed(await reply.text()));
    byId("offline").hidden = reply.ok;
  } catch {
    byId("offline").hidden = false;
  } finally {
    clearTimeout(timer);
  }
}

async function keepFresh() {
  for (let waited = 0; Number(document.body.dataset.refresh); ) {
    await new Promise((resolve) => setTimeout(resolve, 500));
    waited += 0.5;
    // A tab in the background only has the count in its title to keep.
    if (waited >= (document.hidden ? 30 : document.body.dataset.refresh)) {
      await refresh();
      waited = 0;
    }
  }
}

async function look() {
  const form = byId("look"), preview = byId("preview"), failure = byId("not-looked");
  if (!form || preview.getAttribute("aria-busy")) return;
  preview.setAttribute("aria-busy", "true");
  try {
    const reply = await fetch(form.action, { method: "POST", body: new FormData(form), redirect: "error" });
    if (reply.ok) preview.replaceChildren(...parsed(await reply.text()).body.childNodes);
    failure.hidden = reply.ok;
  } catch {
    failure.hidden = false;
  }
  preview.removeAttribute("aria-busy");
  tick();
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.id === "look") {
    event.preventDefault();
    look();
  } else if (form.closest("#decision")) {
    // A double tap would be answered "already decided". After a while it may be tried again.
    if (event.timeStamp - form.dataset.sentAt < 3000) event.preventDefault();
    else form.dataset.sentAt = event.timeStamp;
  }
});
document.addEventListener("change", (event) => event.target.closest(".filters")?.submit());
document.addEventListener("visibilitychange", () => document.hidden || look());

tick();
setInterval(tick, 1000);
look();
keepFresh();
