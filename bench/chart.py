"""The chart of the benchmarks page, drawn from that page's own tables: python -m bench.chart"""

from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parent.parent / "docs"
GROUPS = ["Continuous columns", "Real tables"]
SERIES = {"Depth 8": (2, "#0072B2"), "Unlimited": (5, "#E69F00")}  # the table's column, a colour


def table_under(heading: str) -> list[list[str]]:
    section = (DOCS / "benchmarks.md").read_text("utf-8").split(f"### {heading}")[1].split("\n#")[0]
    rows = [line.strip("|").split("|") for line in section.splitlines() if line.startswith("|")]
    return [[cell.strip() for cell in row] for row in rows[2:]]


def main() -> None:
    figure, panels = plt.subplots(
        1, len(GROUPS), figsize=(10, 5), layout="constrained", sharex=True
    )
    for panel, group in zip(panels, GROUPS, strict=True):
        rows = table_under(group)
        for index, (label, (column, colour)) in enumerate(SERIES.items()):
            positions = [number + 0.4 * index - 0.2 for number in range(len(rows))]
            ratios = [float(row[column].removesuffix("x")) for row in rows]
            panel.barh(positions, ratios, 0.4, color=colour, label=label)
        panel.set_yticks(range(len(rows)), [row[0] for row in rows])
        panel.set(title=group, xlabel="Times as fast as scikit-learn's fit", axisbelow=True)
        panel.invert_yaxis()
        panel.grid(axis="x", color="0.9")
        panel.spines[["top", "right"]].set_visible(False)
    panels[-1].legend(frameon=False, loc="lower right")
    figure.savefig(DOCS / "fits.png", dpi=90)


if __name__ == "__main__":
    main()
