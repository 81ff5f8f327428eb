// Draws each figure from the JSON beside it. Without plotly.js, its picture simply stays.
// A figure is a tree: each level is a control, and each leaf a plot.
"use strict";

function control(node, changed) {
  const label = document.createElement("label");
  const input = document.createElement(node.slider ? "input" : "select");
  const shown = document.createElement("output");
  label.append(node.label, input);
  if (node.slider) {
    input.type = "range";
    label.append(shown);
  }
  let names = [];
  let wanted; // the reader's last choice, kept while other controls change
  input.addEventListener("input", () => {
    wanted = names[input.value];
    changed();
  });
  function choose(options) {
    names = options.map(([name]) => name);
    const fallback = node.slider ? names.length - 1 : 0;
    const index = names.includes(wanted) ? names.indexOf(wanted) : fallback;
    if (node.slider) input.max = names.length - 1;
    else input.replaceChildren(...names.map((name, i) => new Option(name, i)));
    input.value = index;
    input.disabled = names.length < 2;
    shown.value = names[index];
    return options[index][1];
  }
  return { label, choose };
}

function mount(figure) {
  const { tree, layouts, config } = JSON.parse(figure.querySelector("script").textContent);
  const plot = figure.querySelector(".plot");
  const controls = [];
  function draw() {
    let node = tree;
    for (let depth = 0; node.options; depth++) {
      if (!controls[depth]) {
        controls[depth] = control(node, draw);
        figure.querySelector(".controls").append(controls[depth].label);
      }
      node = controls[depth].choose(node.options);
    }
    const layout = structuredClone(layouts[node.layout]);
    if (plot.clientWidth < 500) layout.font = { size: 11 };
    if (matchMedia("(pointer: coarse)").matches) layout.dragmode = false; // a swipe should scroll
    plot.style.height = `${layout.height}px`;
    return Plotly.react(plot, structuredClone(node.data), layout, config);
  }
  return draw;
}

if (window.Plotly) {
  const figures = [...document.querySelectorAll("figure.chart")];
  for (const plot of document.querySelectorAll(".plot")) {
    plot.replaceChildren();
    plot.style.height = `${plot.dataset.height}px`;
  }
  (async () => {
    for (const figure of figures) {
      await mount(figure)();
      await new Promise((resume) => setTimeout(resume)); // lets the browser paint this one
    }
    document.body.dataset.drawn = figures.length;
  })();
}
