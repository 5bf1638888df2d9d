"use strict";
// The page reads as well without this: it adds the filter, links to findings, and the theme switch.

const findings = [...document.querySelectorAll(".finding")];
const filter = document.getElementById("filter");
if (filter) {
  const search = filter.querySelector("input");
  const buttons = [...filter.querySelectorAll("button")];
  const isPressed = (button) => button.getAttribute("aria-pressed") === "true";
  const apply = () => {
    const words = search.value.toLowerCase().split(/\s+/);
    const statuses = buttons.filter(isPressed).map((button) => button.value);
    for (const finding of findings) {
      const text = finding.textContent.toLowerCase();
      const hasStatus = statuses.length === 0 || statuses.includes(finding.dataset.status);
      finding.hidden = !hasStatus || !words.every((word) => text.includes(word));
    }
    document.getElementById("no-match").hidden = findings.some((finding) => !finding.hidden);
  };
  search.addEventListener("input", apply);
  for (const button of buttons) {
    button.addEventListener("click", () => {
      button.setAttribute("aria-pressed", String(!isPressed(button)));
      apply();
    });
  }
  filter.hidden = false;
}

const openLinked = () => findings.find((one) => `#${one.id}` === location.hash)?.setAttribute("open", "");
addEventListener("hashchange", openLinked);
openLinked();

const theme = document.getElementById("theme");
theme.addEventListener("click", () => {
  const { style } = document.documentElement;
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  style.colorScheme = (style.colorScheme || preferred) === "dark" ? "light" : "dark";
});
theme.hidden = false;
