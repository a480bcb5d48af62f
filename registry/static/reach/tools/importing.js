// Filtering and ticking in an OpenAPI preview or a list of drafts, and a sign of life while a large one is worked on.

for (const form of document.querySelectorAll("form[data-busy]")) {
  const button = form.querySelector(".is-primary");
  const label = button.textContent;
  form.addEventListener("submit", () => Object.assign(button, { textContent: form.dataset.busy, disabled: true }));
  window.addEventListener("pageshow", (event) => {
    if (event.persisted) Object.assign(button, { textContent: label, disabled: false });
  });
}

const form = document.getElementById("operations");
const shownBoxes = (parent) => [...parent.querySelectorAll(".import-row:not([hidden]) [type=checkbox]")];

function refresh() {
  for (const group of form.querySelectorAll(".import-group")) {
    const boxes = shownBoxes(group);
    const ticked = boxes.filter((box) => box.checked).length;
    group.hidden = !boxes.length;
    Object.assign(group.querySelector("[data-group]"), {
      checked: ticked > 0 && ticked === boxes.length,
      indeterminate: ticked > 0 && ticked < boxes.length,
    });
  }
  const ticked = form.querySelectorAll(".import-row [type=checkbox]:checked").length;
  document.getElementById("ticked").textContent = ticked;
  document.getElementById("no-match").hidden = shownBoxes(form).length > 0;
  form.querySelector(".is-primary").disabled = !ticked;
}

if (form) {
  const filter = document.getElementById("operation-filter");
  // Enter would submit everything that is ticked.
  filter.addEventListener("keydown", (event) => event.key === "Enter" && event.preventDefault());
  filter.addEventListener("input", () => {
    const words = filter.value.toLowerCase().split(/\s+/);
    for (const row of form.querySelectorAll(".import-row")) {
      const text = (row.parentElement.firstElementChild.textContent + row.firstElementChild.textContent).toLowerCase();
      row.hidden = !words.every((word) => text.includes(word));
    }
    refresh();
  });
  form.addEventListener("click", ({ target }) => {
    const { tick } = target.dataset;
    if (tick) {
      // Only what the filter shows is ticked, but "none" means none.
      const boxes = tick === "none" ? form.querySelectorAll(".import-row [type=checkbox]") : shownBoxes(form);
      for (const box of boxes) box.checked = tick === "all" || (tick === "reads" && "read" in box.dataset);
    } else if ("group" in target.dataset) {
      for (const box of shownBoxes(target.closest(".import-group"))) box.checked = target.checked;
    }
    if (tick || target.type === "checkbox") refresh();
  });
  refresh();
}
