// Builds elements. Strings always become text, never markup.

export const $ = (selector) => document.querySelector(selector);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const shown = new WeakMap();

// Rebuilds the node's children only when the data has changed, so that clicks and selections survive.
export function render(node, data, build) {
  const key = JSON.stringify(data);
  if (shown.get(node) !== key) node.replaceChildren(...build(data));
  shown.set(node, key);
}

// `choices` are pairs of a value and a label.
export function offer(select, choices) {
  const before = select.selectedOptions[0]?.value;
  render(select, choices, () => choices.map(([value, label]) => html("option", { value }, label)));
  if (select.value !== before && choices.some(([value]) => value === before)) select.value = before;
}
