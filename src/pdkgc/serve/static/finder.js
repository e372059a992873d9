// The search box: matches as you type, chosen by click or by arrow keys and Enter.

import { get } from "./api.js";
import { html } from "./dom.js";

// `onChoice` gets the chosen entity, or null when the box is emptied.
export function attachFinder(input, list, onChoice) {
  let matches = [], active = 0, searching = Promise.resolve();

  function show(found, index = 0) {
    [matches, active] = [found, index];
    input.setAttribute("aria-expanded", matches.length > 0);
    list.replaceChildren(...matches.map((entity, at) =>
      html("li", { role: "option", "aria-selected": at === active, mousedown: () => choose(entity) },
        html("b", {}, entity.name), " ", html("span", { class: "muted" }, entity.type || entity.id))));
  }

  function choose(entity) {
    input.value = entity.name;
    input.blur();
    onChoice(entity);
  }

  input.addEventListener("input", () => {
    const text = input.value;
    if (!text.trim()) return show([]), onChoice(null);
    searching = get("search", { text }).then((found) => {
      if (input.value === text && document.activeElement === input) show(found);
    });
  });
  input.addEventListener("blur", () => show([]));
  input.addEventListener("keydown", async (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && matches.length) {
      event.preventDefault();
      show(matches, (active + step + matches.length) % matches.length);
    } else if (event.key === "Escape") {
      event.preventDefault();
      input.blur();
    } else if (event.key === "Enter") {
      await searching;
      if (matches.length) choose(matches[active]);
    }
  });
}
