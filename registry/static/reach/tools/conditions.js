// Rows of field, comparison and value over a text area of CEL. The text is what is saved, and only an edit rewrites it.
import * as cel from "./cel.js";

const CALLER_TYPES = { "user.id": "string", "user.roles": "string[]", "agent.name": "string" };
const builders = new WeakMap();
const copyOf = (id) => document.getElementById(id).content.firstElementChild.cloneNode(true);

class Builder {
  constructor(text, parameters) {
    Object.assign(this, { text, parameters, box: copyOf("condition-builder") });
    text.after(this.box);
    this.part("add").onclick = () => this.add().querySelector("select").focus();
    this.part("as-text").onclick = () => this.show(false);
    this.part("as-rows").onclick = () => this.show(true);
    this.box.addEventListener("input", () => this.write());
    this.show(true);
  }

  part(name, within = this.box) {
    return within.querySelector(`[data-${name}]`);
  }

  get rows() {
    return [...this.part("comparisons").children];
  }

  get types() {
    return new Map([...this.parameters()].map(([name, type]) => [cel.argument(name), type]));
  }

  typeOf = (subject) => CALLER_TYPES[subject] ?? this.types.get(subject) ?? "";

  show(asRows) {
    const read = asRows && cel.read(this.text.value, this.typeOf);
    this.part("comparisons").replaceChildren();
    this.text.hidden = Boolean(read);
    if (read) {
      this.part("joiner").value = read.joiner;
      (read.comparisons.length ? read.comparisons : [undefined]).forEach((each) => this.add(each));
    }
    this.refresh();
  }

  add({ subject, operator, value } = { subject: "", operator: "==", value: "" }) {
    const row = copyOf("condition-comparison");
    this.part("comparisons").append(row);
    this.offerSubjects(row, subject);
    this.part("operator", row).value = operator;
    this.part("value", row).value = value;
    this.part("subject", row).oninput = () => {
      const chosen = this.part("subject", row).value;
      const fitting = cel.operatorsFor(this.typeOf(chosen), chosen);
      if (!this.part("value", row).value || !fitting.includes(this.part("operator", row).value)) {
        this.part("operator", row).value = fitting[0] ?? "==";
      }
    };
    this.part("remove", row).onclick = () => {
      row.remove();
      this.box.dispatchEvent(new Event("input", { bubbles: true }));
    };
    this.refresh();
    return row;
  }

  offerSubjects(row, chosen) {
    const offered = new Map([...this.parameters().keys()].map((name) => [cel.argument(name), name]));
    if (chosen && !offered.has(chosen) && !(chosen in CALLER_TYPES)) offered.set(chosen, chosen);
    row.querySelector("optgroup").replaceChildren(...[...offered].map(([value, label]) => new Option(label, value)));
    this.part("subject", row).value = chosen;
  }

  comparison(row) {
    return Object.fromEntries(["subject", "operator", "value"].map((name) => [name, this.part(name, row).value]));
  }

  write() {
    const comparisons = this.rows.map((row) => this.comparison(row)).filter(({ subject }) => subject);
    this.text.value = cel.write(comparisons, this.part("joiner").value, this.typeOf);
  }

  refresh() {
    const asRows = this.text.hidden;
    const isReadable = Boolean(cel.read(this.text.value, this.typeOf));
    const shown = {
      add: asRows,
      joiner: this.rows.length > 1,
      "as-text": asRows,
      "as-rows": !asRows && isReadable,
      "too-rich": !asRows && !isReadable,
    };
    for (const [name, isShown] of Object.entries(shown)) this.part(name).hidden = !isShown;
    for (const row of this.rows) this.refreshRow(row);
  }

  refreshRow(row) {
    const { subject, operator } = this.comparison(row);
    const type = this.typeOf(subject);
    // A parameter that turns from text into a number is no longer compared with a quoted value.
    if (subject && row.dataset.typed?.startsWith(`${subject} `) && row.dataset.typed !== `${subject} ${type}`) this.write();
    row.dataset.typed = `${subject} ${type}`;
    this.offerSubjects(row, subject);
    for (const option of this.part("operator", row).options) {
      option.hidden = option.value !== operator && !cel.operatorsFor(type, subject).includes(option.value);
    }
    this.part("value", row).style.visibility = cel.takesValue(operator) ? "" : "hidden";
    if (type === "boolean") this.part("value", row).setAttribute("list", "booleans");
    else this.part("value", row).removeAttribute("list");
  }
}

export function buildConditions(within, parameters) {
  for (const text of within.querySelectorAll("[data-condition]")) builders.set(text, new Builder(text, parameters));
}

export function refreshConditions(within) {
  for (const text of within.querySelectorAll("[data-condition]")) builders.get(text).refresh();
}
