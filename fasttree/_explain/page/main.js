// Creates the panels, and updates them when a slider or the typed row changes.

const sliders = { depth: byId("depth"), alpha: byId("alpha") };
const outline = new Outline(redraw);
const form = new RowForm(onRowChange);
const map = content.map && new RegionMap((leaf) => outline.hover(leaf), pickLeaf);

function redraw() {
  outline.draw();
  map?.draw();
  showDetails(state.hovered >= 0 ? state.hovered : state.selected);
}

function pickLeaf(leaf) {
  if (leaf >= 0) outline.select(leaf);
}

function onRowChange() {
  state.typed = form.read();
  state.arrivals = state.typed ? arrivalsOf(state.typed).sort((one, other) => other[1] - one[1]) : [];
  for (const [node] of state.arrivals.slice(0, FIRST_LINES)) outline.reveal(node);
  outline.list();
  if (state.typed) outline.scrollTo(state.arrivals[0][0]);
  form.showAnswer();
  map?.update();
  redraw();
}

function onSliderChange() {
  const alpha = Number(content.alphas[sliders.alpha.value]);
  byId("depth-shown").value = sliders.depth.value;
  byId("alpha-shown").value = String(Number(alpha.toPrecision(3)));
  sliders.alpha.setAttribute("aria-valuetext", byId("alpha-shown").value);
  state.hovered = -1;
  showScores(pruneTo(Number(sliders.depth.value), Number(sliders.alpha.value)));
  onRowChange();
}

document.title = byId("title").textContent = content.title;
sliders.depth.max = depths.reduce((a, b) => Math.max(a, b));
sliders.depth.value = sliders.depth.max;
sliders.alpha.max = content.alphas.length - 1;
for (const slider of Object.values(sliders)) slider.addEventListener("input", onSliderChange);
addEventListener("resize", () => {
  map?.update();
  redraw();
});
showLegend();
onSliderChange();
