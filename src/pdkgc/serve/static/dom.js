// Elements are built here and nowhere else. Strings become text nodes, so a name can never become markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export function percent(fraction) {
  if (fraction > 0.995) return ">99%";
  return fraction < 0.005 ? "<1%" : `${Math.round(100 * fraction)}%`;
}

export const sentence = (fact) =>
  html("span", { class: "fact" },
    html("b", { title: fact.head }, fact.head_name), " ",
    html("i", { title: fact.relation }, fact.relation_name), " ",
    html("b", { title: fact.tail }, fact.tail_name));
