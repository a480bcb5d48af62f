"use strict";

document.addEventListener("DOMContentLoaded", () => {
  for (const input of document.querySelectorAll("[data-shown-by]")) {
    const choice = input.form.elements[input.dataset.shownBy];
    const update = () => {
      input.closest(".reach-field").hidden = !input.dataset.shownFor.split(" ").includes(choice.value);
    };
    choice.addEventListener("change", update);
    update();
  }

  for (const input of document.querySelectorAll("[data-for-addresses]")) {
    const address = input.form.elements.base_url;
    const box = input.closest(".reach-field");
    const update = () => {
      box.hidden = !new RegExp(input.dataset.forAddresses, "i").test(address.value.trim()) && !box.matches(".errors");
    };
    address.addEventListener("input", update);
    update();
  }

  for (const form of document.querySelectorAll("form[data-confirm]")) {
    form.addEventListener("submit", (event) => confirm(form.dataset.confirm) || event.preventDefault());
  }

  for (const button of document.querySelectorAll(".reach-copy")) {
    button.addEventListener("click", () => {
      // navigator.clipboard is absent over plain HTTP, which is common inside a company.
      getSelection().selectAllChildren(button.previousElementSibling);
      if (document.execCommand("copy")) button.textContent = button.dataset.copied;
    });
  }

  const once = document.querySelector("[data-shown-once]");
  if (once) {
    // Reloading or going back then neither shows the key again nor creates another.
    history.replaceState(null, "", once.dataset.shownOnce);
    addEventListener("pagehide", () => once.remove());
  }
});

// The theme writes a chosen file's name into the nearest text box, and fails if there is none.
document.addEventListener("change", (event) => event.target.type === "file" && event.stopPropagation(), true);
