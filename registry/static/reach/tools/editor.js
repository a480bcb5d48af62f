// The guided form: rows that come and go, parameters for a path's placeholders, and the switch between views.
import { buildConditions, refreshConditions } from "./conditions.js";

const form = document.getElementById("tool-editor");
const field = (name) => form.elements.namedItem(name);
const inRow = (row, name) => row.querySelector(`[data-field="${name}"] :is(input, select)`);
const parameterRows = () => [...form.querySelectorAll('[data-rows="parameter"] > [data-row]')];
let unsaved = "unsaved" in form.dataset;

// Each parameter's name with its type, from whichever view is open.
function parameters() {
  if (field("view").value === "rows") {
    const named = parameterRows().map((row) => [inRow(row, "name").value.trim(), inRow(row, "type").value]);
    return new Map(named.filter(([name]) => name));
  }
  try {
    const typeOf = (schema) => (schema.type === "array" ? `${schema.items?.type ?? ""}[]` : String(schema.type ?? ""));
    const properties = Object.entries(JSON.parse(field("schema").value).properties);
    return new Map(properties.map(([name, schema]) => [name, typeOf(schema)]));
  } catch {
    return new Map();
  }
}

function addRow(list) {
  const template = list.querySelector(":scope > template");
  const id = `n${Math.random().toString(36).slice(2, 10)}`;
  template.insertAdjacentHTML("beforebegin", template.innerHTML.replaceAll("__id__", id));
  const row = template.previousElementSibling;
  buildConditions(row, parameters);
  return row;
}

// A row that was added for a placeholder goes with it, unless something was typed there.
function followPlaceholders() {
  const list = form.querySelector('[data-rows="parameter"]');
  if (!list) return;
  const wanted = new Set([...field("url").value.matchAll(/\{([^{}]+)\}/g)].map((found) => found[1]));
  for (const row of parameterRows()) {
    const name = inRow(row, "sent_as").value.trim() || inRow(row, "name").value.trim();
    if (!wanted.delete(name) && "untouched" in row.dataset) row.remove();
  }
  for (const name of wanted) {
    const row = addRow(list);
    inRow(row, "name").value = name;
    inRow(row, "required").checked = true;
    row.dataset.untouched = "";
  }
}

function refresh() {
  const approval = document.getElementById("approval");
  approval.dataset.mode = approval.querySelector(".errorlist") && !field("confirmation").value ? "True" : field("confirmation").value;
  for (const list of form.querySelectorAll("[data-rows]")) {
    list.querySelector(":scope > [data-add-row]").disabled = list.querySelectorAll("[data-row]").length >= list.dataset.most;
  }
  const names = [...parameters().keys()];
  document.getElementById("parameter-names").replaceChildren(...names.map((name) => new Option("", name)));
  refreshConditions(form);
}

async function switchView(button) {
  try {
    const reply = await fetch(location.href, { method: "POST", body: new URLSearchParams(new FormData(form, button)) });
    const card = new DOMParser().parseFromString(await reply.text(), "text/html").querySelector("#parameters");
    document.getElementById("parameters").replaceWith(document.adoptNode(card));
    (card.querySelector('[aria-invalid="true"]') ?? card.querySelector('[name="_switch"]')).focus();
    refresh();
  } catch {
    alert(form.dataset.offline);
  }
}

function reveal(target) {
  for (let box = target; box; box = box.parentElement.closest("details")) box.open = true;
  target.scrollIntoView({ block: "center" });
  target.focus({ preventScroll: true });
}

form.addEventListener("click", ({ target }) => {
  if (target.closest("[data-add-row]")) {
    addRow(target.closest("[data-rows]")).querySelector(".tool-field :is(input, select)").focus();
  } else if (target.closest("[data-remove-row]")) {
    target.closest("[data-row]").remove();
  } else {
    return;
  }
  unsaved = true;
  refresh();
});

form.addEventListener("input", ({ target }) => {
  unsaved = true;
  delete target.closest("[data-row]")?.dataset.untouched;
  if (target === field("url")) followPlaceholders();
  refresh();
});

form.addEventListener("submit", (event) => {
  if (event.submitter?.name === "_switch") {
    event.preventDefault();
    switchView(event.submitter);
  } else {
    unsaved = false;
  }
});

document.getElementById("readiness")?.addEventListener("click", (event) => {
  const link = event.target.closest('a[href^="#"]');
  if (link) {
    event.preventDefault();
    reveal(document.getElementById(link.hash.slice(1)));
  }
});

addEventListener("beforeunload", (event) => unsaved && event.preventDefault());

buildConditions(form, parameters);
refresh();
const firstError = form.querySelector(".errorlist");
if (firstError && !document.getElementById("conflict")) {
  reveal(firstError.parentElement.querySelector('[aria-invalid="true"]') ?? firstError);
}
