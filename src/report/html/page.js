"use strict";
// The page reads as well without this: it adds the filters, the buttons that copy, and the theme switch.

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const findings = all(".finding");
const search = document.querySelector("#filter input");
const lists = all("#filter select");
const buttons = all("#filter button");
const isPressed = (button) => button.getAttribute("aria-pressed") === "true";

const valuesOf = (finding, name) =>
  name === "tool" ? all(".shown-by", finding).map((one) => one.textContent) : [finding.dataset[name]];

// A word that one of the lists offers means that value, and no text that only contains it.
const hasWord = (finding, word) => {
  const list = lists.find((one) => [...one.options].some((option) => option.value === word));
  return list
    ? valuesOf(finding, list.name).includes(word)
    : finding.textContent.toLowerCase().includes(word.toLowerCase());
};

const apply = () => {
  const words = search.value.split(/\s+/).filter(Boolean);
  const statuses = buttons.filter(isPressed).map((button) => button.value);
  for (const finding of findings) {
    finding.hidden = !(
      (statuses.length === 0 || statuses.includes(finding.dataset.status)) &&
      lists.every((list) => !list.value || valuesOf(finding, list.name).includes(list.value)) &&
      words.every((word) => hasWord(finding, word))
    );
  }
  document.getElementById("no-match").hidden = findings.some((finding) => !finding.hidden);
};

const openLinked = () => {
  const linked = findings.find((one) => `#${one.id}` === location.hash);
  if (linked?.hidden) {
    for (const field of [search, ...lists]) field.value = "";
    for (const button of buttons) button.setAttribute("aria-pressed", "false");
    apply();
    linked.scrollIntoView();
  }
  linked?.setAttribute("open", "");
};
addEventListener("hashchange", openLinked);
openLinked();

if (search) {
  for (const field of [search, ...lists]) field.addEventListener("input", apply);
  for (const button of buttons) {
    button.addEventListener("click", () => {
      button.setAttribute("aria-pressed", String(!isPressed(button)));
      apply();
    });
  }
  // After Back the browser fills the fields in again, later than this script runs, and with no event.
  for (const event of ["pageshow", "popstate"]) addEventListener(event, () => setTimeout(apply));
  document.getElementById("filter").hidden = false;
}

for (const button of all(".copy")) {
  const command = button.previousElementSibling;
  button.addEventListener("click", async () => {
    getSelection().selectAllChildren(command);
    try {
      await navigator.clipboard.writeText(command.textContent);
      button.textContent = "Copied";
    } catch {
      button.textContent = "Selected";
    }
  });
  button.hidden = false;
}

const theme = document.getElementById("theme");
theme.addEventListener("click", () => {
  const { style } = document.documentElement;
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  style.colorScheme = (style.colorScheme || preferred) === "dark" ? "light" : "dark";
});
theme.hidden = false;
