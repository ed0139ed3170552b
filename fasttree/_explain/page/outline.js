// The collapsible tree. Only the lines in view are in the document, however many nodes are open.

const LINE_HEIGHT = 26;
const INDENT = 16;
const FIRST_LINES = 40;

class Outline {
  constructor(onChange) {
    this.box = byId("tree");
    this.isOpen = new Uint8Array(nNodes);
    this.lines = [];
    this.onChange = onChange;
    this.box.addEventListener("scroll", () => this.draw());
    this.box.addEventListener("keydown", (event) => this.press(event));
    this.box.addEventListener("mousemove", (event) => this.hover(this.nodeAt(event)));
    this.box.addEventListener("mouseleave", () => this.hover(-1));
    this.box.addEventListener("click", (event) => this.click(event));
    byId("expand").addEventListener("click", () => this.openAll(1));
    byId("collapse").addEventListener("click", () => this.openAll(0));
    this.openTop();
  }

  /** Unfold the tree to the greatest depth that shows at most FIRST_LINES lines. */
  openTop() {
    let level = [0];
    for (let count = 1; level.length; ) {
      const below = level.flatMap((node) => children[node]);
      if ((count += below.length) > FIRST_LINES && level[0] !== 0) break;
      for (const node of level) this.isOpen[node] = 1;
      level = below;
    }
  }

  openAll(isOpen) {
    this.isOpen.fill(isOpen, 1);
    this.isOpen[0] = 1;
    this.list();
    this.onChange();
  }

  reveal(node) {
    for (const above of pathTo(nodes.parent[node])) this.isOpen[above] = 1;
  }

  /** List the visible nodes again, after a fold or a slider has changed them. */
  list() {
    this.lines = [];
    for (let node = 0; node < nNodes; node = this.shows(node) ? node + 1 : ends[node]) {
      this.lines.push(node);
    }
    state.selected = this.lineFor(state.selected);
    byId("tree-rows").style.height = `${this.lines.length * LINE_HEIGHT}px`;
  }

  shows(node) {
    return this.isOpen[node] && !isLeaf[node];
  }

  /** Return a node itself, or the one that it is folded or pruned into. */
  lineFor(node) {
    return pathTo(node).find((above) => !this.shows(above)) ?? node;
  }

  scrollTo(node) {
    const top = this.lines.indexOf(this.lineFor(node)) * LINE_HEIGHT;
    const lowest = top + LINE_HEIGHT - this.box.clientHeight;
    this.box.scrollTop = Math.min(Math.max(this.box.scrollTop, lowest), top);
  }

  select(node) {
    this.reveal(node);
    state.selected = node;
    this.list();
    this.scrollTo(node);
    this.onChange();
  }

  nodeAt(event) {
    return Number(event.target.closest(".node")?.dataset.node ?? -1);
  }

  hover(node) {
    if (node === state.hovered) return;
    state.hovered = node;
    this.onChange();
  }

  click(event) {
    const node = this.nodeAt(event);
    if (node < 0) return;
    if (event.target.closest(".fold") || node === state.selected) this.isOpen[node] ^= 1;
    this.select(node);
  }

  press(event) {
    const node = state.selected;
    const line = this.lines.indexOf(node);
    const page = Math.floor(this.box.clientHeight / LINE_HEIGHT);
    const moves = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, Home: -line, End: nNodes };
    let next = node;
    if (event.key in moves) {
      next = this.lines[Math.min(Math.max(line + moves[event.key], 0), this.lines.length - 1)];
    } else if (event.key === "ArrowRight") {
      if (this.shows(node)) next = node + 1;
      this.isOpen[node] = 1;
    } else if (event.key === "ArrowLeft") {
      if (this.shows(node)) this.isOpen[node] = 0;
      else next = Math.max(nodes.parent[node], 0);
    } else if (event.key === "Enter" || event.key === " ") this.isOpen[node] ^= 1;
    else if (event.key === "*") this.isOpen.fill(1, node, ends[node]);
    else return;
    event.preventDefault();
    state.hovered = -1;
    this.select(next);
  }

  draw() {
    const first = Math.max(Math.floor(this.box.scrollTop / LINE_HEIGHT) - 5, 0);
    const shown = this.lines.slice(first, first + this.box.clientHeight / LINE_HEIGHT + 12);
    const key = shown.map((node) => `${node}:${isLeaf[node]}${this.isOpen[node]}`).join() + first;
    if (key !== this.key) {
      // Deep lines all move left together, so that their text stays in view.
      const deepest = shown.reduce((most, node) => Math.max(most, depths[node]), 0);
      const skipped = Math.max(deepest - Math.floor(this.box.clientWidth / 3 / INDENT), 0);
      byId("tree-rows").replaceChildren(...shown.map((n, i) => this.line(n, first + i, skipped)));
      this.key = key;
    }
    const hovered = state.hovered < 0 ? -1 : this.lineFor(state.hovered);
    for (const line of byId("tree-rows").children) {
      const node = Number(line.dataset.node);
      line.classList.toggle("hovered", node === hovered);
      line.classList.toggle("on-path", state.arrivals.some(([end]) => isWithin(end, node)));
      line.setAttribute("aria-selected", node === state.selected);
    }
    this.box.setAttribute("aria-activedescendant", `node-${state.selected}`);
  }

  line(node, number, skipped) {
    const indent = element("span", "indent");
    indent.style.width = `${Math.max(depths[node] - skipped, 0) * INDENT}px`;
    const isPruned = isLeaf[node] && children[node].length;
    const mark = isPruned ? "\u2026" : isLeaf[node] ? "" : this.isOpen[node] ? "\u25be" : "\u25b8";
    const line = element(
      "div",
      isLeaf[node] ? "node leaf" : "node",
      indent,
      element("span", "fold", mark),
      titleOf(node),
      sharesBar(node),
      element("span", "answer", nodes.answer[node]),
      element("span", "rows", formatCount(nodes.rows[node], "row")),
    );
    Object.assign(line, { id: `node-${node}`, title: `${nodes.title[node]}: ${nodes.answer[node]}` });
    line.dataset.node = node;
    line.style.top = `${number * LINE_HEIGHT}px`;
    line.setAttribute("role", "treeitem");
    line.setAttribute("aria-level", depths[node] + 1);
    if (!isLeaf[node]) line.setAttribute("aria-expanded", Boolean(this.isOpen[node]));
    return line;
  }
}

/** A long title is shortened in the middle, because its end distinguishes it from its sibling's. */
function titleOf(node) {
  const title = nodes.title[node];
  const [end] = /( [\u2264>] \S+)?( or missing)?$/.exec(title);
  return element("span", "title", element("span", "", title.slice(0, title.length - end.length)), end);
}

function sharesBar(node) {
  const parts = classes ? nodes.value[node] : [[0, shareOfRange(nodes.value[node])]];
  const bar = element("span", "shares");
  for (const [classIndex, share] of parts.filter(([, share]) => share > 0.004)) {
    const part = bar.appendChild(element("span"));
    Object.assign(part.style, { width: formatPercent(share), background: classColour(classIndex) });
  }
  return bar;
}
