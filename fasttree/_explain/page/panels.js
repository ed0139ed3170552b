// The figures, the legend, a node's details, and the form for a row.

const HINTS = { date: "2020-12-31 18:00", instant: "2020-12-31 18:00 UTC", clock: "18:30", duration: "seconds" };

function swatch(colour) {
  const made = element("span", "swatch");
  made.style.background = colour;
  return made;
}

function showLegend() {
  const ends = [lowestValue, highestValue];
  const items = classes
    ? classes.map((name, place) => element("li", "", swatch(classColour(place)), name))
    : ends.map((value) => element("li", "", swatch(`rgb(${rampColour(value)})`), wordNumber(value)));
  byId("legend").append(...items, ...content.notes.map((note) => element("li", "faint", note)));
}

function showFigures(leaves) {
  const figure = (id, name, value, basis = "") => {
    const number = Object.assign(element("b", "", value), { id });
    return element("div", "", element("dt", "", name), element("dd", "", number, " ", element("small", "", basis)));
  };
  byId("figures").replaceChildren(
    figure("leaves", "Leaves", leaves.length.toLocaleString("en")),
    ...content.scores.map((score, n) => {
      const value = scoreOf(score, leaves);
      return figure(`score-${n}`, score.name, classes ? percent(value) : value.toFixed(3), score.basis);
    }),
  );
}

function showDetails(node) {
  const kind = isLeaf[node] ? "Leaf" : "Node";
  const share = percent(nodes.weight[node] / nodes.weight[0]);
  const facts = `${counted(nodes.rows[node], "training row")}, ${share} of the weight; ${content.criterion} ${nodes.impurity[node]}`;
  const steps = pathTo(node).slice(1).map((above) => element("li", "", nodes.title[above]));
  const shares = (classes ? nodes.value[node] : []).toSorted((one, other) => other[1] - one[1]);
  byId("details").replaceChildren(
    element(
      "div",
      "",
      element("p", "", element("b", "", `${kind} ${nodes.id[node]}: ${nodes.answer[node]}`)),
      element("p", "faint", facts),
      element("ol", "", ...steps),
    ),
    element(
      "div",
      "",
      ...shares.map(([place, part]) => element("div", "", swatch(classColour(place)), `${percent(part)} ${classes[place]}`)),
    ),
  );
}

function wordNumber(value) {
  return String(Number(value.toPrecision(6)));
}

/** Times are microseconds, from 1970 for dates. */
function wordValue(column, value) {
  if (Number.isNaN(value)) return "missing";
  if (column.levels) return column.levels[value] ?? "a new level";
  if (column.kind === "duration") return `${wordNumber(value / 1e6)} s`;
  if (!(column.kind in HINTS)) return wordNumber(value);
  const text = new Date(value / 1000).toJSON() ?? "";
  return column.kind === "clock" ? text.slice(11, 19) : text.slice(0, 19).replace("T00:00:00", "").replace("T", " ");
}

function parseValue(column, text) {
  if (column.levels || !(column.kind in HINTS)) return Number(text);
  if (column.kind === "duration") return Number(text) * 1e6;
  if (column.kind === "clock") text = `1970-01-01 ${text.padStart(text.indexOf(":") === 1 ? text.length + 1 : 0, "0")}`;
  const [, day, time = "00:00"] = /^(\d{4}-\d\d-\d\d)(?:[ T]([\d:.]+))?(?: ?UTC|Z)?$/.exec(text) ?? [];
  return Date.parse(`${day}T${time}Z`) * 1000;
}

class RowForm {
  constructor(onChange) {
    this.fields = columns.map((column) => {
      const field = element(column.levels ? "select" : "input");
      if (column.levels) {
        field.append(new Option("", ""));
        for (const [code, level] of Object.entries(column.levels)) field.append(new Option(level, code));
      } else field.placeholder = HINTS[column.kind] ?? "";
      byId("row").append(Object.assign(element("label", "", column.name, field), { title: column.name }));
      return field;
    });
    byId("row").addEventListener("input", onChange);
    byId("row").addEventListener("change", onChange);
    byId("row").addEventListener("submit", (event) => event.preventDefault());
    byId("clear").addEventListener("click", () => {
      byId("row").reset();
      onChange();
    });
  }

  /** Return the row, or null if nothing is typed or something cannot be read. */
  read() {
    const texts = this.fields.map((field) => field.value.trim());
    const row = texts.map((text, at) => (text ? parseValue(columns[at], text) : NaN));
    const isBad = texts.map((text, at) => Boolean(text) && Number.isNaN(row[at]));
    this.fields.forEach((field, at) => field.setAttribute("aria-invalid", isBad[at]));
    this.unread = columns[isBad.indexOf(true)]?.name;
    return texts.some(Boolean) && !isBad.includes(true) ? row : null;
  }

  showAnswer() {
    const { arrivals } = state;
    const answer = byId("answer");
    if (!arrivals.length) {
      const hint = "Type values to see their path. Blank ones are missing.";
      answer.replaceChildren(element("span", "faint", this.unread ? `Cannot read ${this.unread}.` : hint));
    } else if (arrivals.length === 1) {
      const [[node]] = arrivals;
      const place = `${isLeaf[node] ? "leaf" : "node"} ${nodes.id[node]}`;
      answer.replaceChildren(element("b", "", nodes.answer[node]), `, from ${place}`);
    } else {
      const [place, share] = likeliest(arrivals);
      const words = `${percent(share, 0)} ${classes[place]}`;
      answer.replaceChildren(element("b", "", words), `, as the mean of ${arrivals.length} leaves`);
    }
  }
}
