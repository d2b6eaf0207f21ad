// The end effector's form. A field's name is its path in Desk's JSON.

import { call, Refusal } from "./api.js";

const XYZ = { x: "x", y: "y", z: "z" };
const GROUPS = [
  ["Mass", "", { mass: "kg" }],
  ["Centre of mass, in m", "centerOfMass.", XYZ],
  ["Inertia, in kg m²", "inertia.", { x11: "xx", x22: "yy", x33: "zz", x12: "xy", x13: "xz", x23: "yz" }],
  ["Tool centre point, in m", "transformation.translation.", XYZ],
  ["Its rotation, in rad", "transformation.rotation.", { roll: "roll", pitch: "pitch", yaw: "yaw" }],
];
const HAND = {
  mass: 0.73,
  centerOfMass: { x: -0.01, z: 0.03 },
  inertia: { x11: 0.001, x22: 0.0025, x33: 0.0017 },
  transformation: { translation: { z: 0.1034 }, rotation: { yaw: -Math.PI / 4 } },
};
const NAMES = { FrankaHand: "Franka Hand", None: "None", Other: "Another tool" };

const form = document.querySelector("#tool form"), choice = form.querySelector("select");
const element = (tag, properties, ...children) => {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
};
const labels = {}, exact = {};
let presets = {}, name = "Other", shown = "", edited = false;

for (const [title, prefix, fields] of GROUPS) {
  const group = element("fieldset", {}, element("legend", {}, title));
  for (const [key, label] of Object.entries(fields)) {
    labels[prefix + key] = prefix ? `${title.split(",")[0]} (${label})` : title;
    group.append(element("label", {}, label, element("input", { name: prefix + key, type: "number", step: "any" })));
  }
  form.querySelector("#fields").append(group);
}
const inputs = [...form.querySelectorAll("input")];
const CHOICES = {
  "": "with your own figures",
  simulated: "with the simulated tool's figures",
  hand: "with a Franka Hand's figures",
  none: "with no end effector",
};
choice.append(...Object.entries(CHOICES).map(([value, label]) => element("option", { value }, label)));

// A field shows a rounded figure, and stands for the exact one until it is edited.
function fill(tool) {
  name = tool.name;
  for (const input of inputs) {
    exact[input.name] = input.name.split(".").reduce((part, key) => part?.[key], tool.params) ?? 0;
    input.value = Number(exact[input.name].toFixed(6));
    input.setCustomValidity("");
  }
}

form.oninput = ({ target }) => {
  edited = true;
  if (target === choice) return choice.value && fill(presets[choice.value]);
  delete exact[target.name];
  target.setCustomValidity("");
  choice.value = "";
  name = "Other";
};

// Follows the robot's end effector, unless the form has changes that are not applied. Returns it in words.
export function showTool({ end_effector: tool, simulated_tool: simulated }) {
  presets = { simulated, hand: { name: "FrankaHand", params: HAND }, none: { name: "None" } };
  if (!edited && shown !== (shown = JSON.stringify(tool))) fill(tool);
  const title = Object.hasOwn(NAMES, tool.name) ? NAMES[tool.name] : tool.name.slice(0, 60);
  return `${title}, ${Number(tool.params.mass.toFixed(3))} kg.`;
}

export async function applyTool(isPanda) {
  const endEffector = { name, params: {} };
  for (const input of inputs) {
    const keys = input.name.split("."), last = keys.pop();
    keys.reduce((part, key) => (part[key] ??= {}), endEffector.params)[last] = exact[input.name] ?? input.valueAsNumber;
  }
  try {
    if (isPanda) await call("PATCH", "/sim/desk/end-effector", endEffector);
    else await call("PATCH", "/api/configuration", { endEffectorConfiguration: { endEffector } });
  } catch (refusal) {
    throw reworded(refusal);
  }
  edited = false;
  shown = choice.value = "";
}

// Desk has the limits, and names the field by its path.
function reworded(refusal) {
  const [, path, range] = refusal.message.match(/^(\S+) (must be a number from \S+ to \S+),/) ?? [];
  const input = inputs.find((each) => each.name.toLowerCase() === path?.toLowerCase());
  if (input) {
    input.setCustomValidity(`${labels[input.name]} ${range}.`);
    input.reportValidity(); // which scrolls to the field, and says it there too
    return new Refusal(input.validationMessage);
  }
  const impossible = "No body has this inertia: xx, yy and zz cannot be negative, nor the other three so large.";
  return refusal.message.startsWith("Inertia") ? new Refusal(impossible) : refusal;
}
