"""The charts of the rows at each split, for `plot_tree`. Sizes are multiples of the font size."""

import math
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._core.train.settings import POOLED_CATEGORIES
from fasttree._display.colours import FAINT, PALETTE, class_colour
from fasttree._display.formatter import OTHER_CATEGORIES, is_boolean
from fasttree._display.numerals import format_count, shorten
from fasttree._explain.axes import Axis, make_axis
from fasttree._explain.node_labels import NodeLabels
from fasttree._explain.plots.jitter import is_whole, jittered, with_room
from fasttree._explain.plots.layout import LINE, PADDING, Measure
from fasttree._explain.plots.node_rows import NodeRows, RowsByNode
from fasttree._explain.plots.panel import Bar, Label, Line, Panel
from fasttree._explain.rows import read_sample
from fasttree._inputs.categories import Categories
from fasttree._inputs.numeric_encoding import NUMBERS
from fasttree._model.split_tests import Test
from fasttree._model.tree import Floats

_MAX_ROWS = 100_000
_MAX_VALUES = 10_000_000  # a wide table has fewer rows read, to stay under this
_MAX_DOTS = 500  # in one chart
_N_BINS = 24
_WIDTH, _HEIGHT = 14.0, 5.0  # of the area between the axes
_LOWEST_BAR = 0.2  # so that a few rows show beside very many
_STRIP_WIDTH, _STRIP_HEIGHT = 11.0, 1.35  # of the area for one category
_TOP = LINE + PADDING  # the room for a chart's title
_TICK_LENGTH, _TICK_GAP = 0.3, 0.8
_BAND = 0.26  # the fraction of an axis that shows missing values
_LONGEST_NAME = 26
_GREY, _MEAN_COLOUR = "#bbbbbb", PALETTE[5]


class Distributions:
    """Charts the rows that reach a split, by the value that it tests and by their target."""

    def __init__(self, labels: NodeLabels, measure: Measure, X: Any, y: Any) -> None:
        self.tree, self.formatter, self.measure = labels.tree, labels.formatter, measure
        self.palette = labels.palette
        max_rows = min(_MAX_ROWS, _MAX_VALUES // self.tree.n_features + 1)
        rows, targets, self.total = read_sample(self.formatter.model, X, y, max_rows)
        assert targets is not None
        self.colours: list[tuple[str, str]] = []  # with its name, for each layer of a stacked bar
        if self.formatter.classes:
            targets = self._layers(targets, labels.targets)
        else:
            self.target_axis = make_axis(self.formatter, 0, targets, NUMBERS)
        self.by_node = RowsByNode(self.tree, rows, targets)
        self.chart = cache(self._chart)  # a layout asks again for each size that it tries

    def _layers(self, classes: NDArray[np.intp], targets: list[int] | None) -> NDArray[np.intp]:
        """Number the layers of the bars. The target class is lowest, to be easy to compare."""
        names = self.formatter.classes[0]
        order = sorted(np.unique(classes).tolist(), key=lambda n: not targets or n != targets[0])
        self.colours = [
            (class_colour(index, self.palette), names[index])
            if index >= 0
            else (_GREY, "a new class")
            for index in order
        ]
        layers = np.zeros(len(names) + 1, np.intp)
        layers[order] = np.arange(len(order))
        return layers[classes]

    def legend(self) -> list[tuple[str | None, str]]:
        if self.formatter.classes:
            named, n_more = self.colours[: len(PALETTE)], len(self.colours) - len(PALETTE)
            return [
                (None, "bars: rows of"),
                *named,
                *[(None, f"and {n_more:,} more")] * (n_more > 0),
            ]
        return [(PALETTE[0], "the rows' targets"), (_MEAN_COLOUR, "their mean")]

    def notes(self) -> list[str]:
        n_rows = len(self.by_node.rows)
        return [f"charts: {n_rows:,} of {self.total:,} rows"] * (n_rows < self.total)

    def _chart(self, node: int) -> Panel:
        split, rows = self.tree.tests_at(node)[0], self.by_node.at(node)
        encoding, name = self.formatter.encoding(split), self.formatter.operand(split)
        name = "the weighted sum" if split.terms else shorten(name, _LONGEST_NAME)
        if not len(rows.values):
            panel = Panel(_WIDTH, _TOP + LINE)
            panel.labels.append(Label(_WIDTH / 2, _TOP + LINE / 2, "no rows of X"))
        elif isinstance(encoding, Categories) or is_boolean(encoding):
            panel = self._by_category(split, rows)
        else:
            panel = self._by_number(split, rows)
        panel.width = max(panel.width, self.measure(name) + 2 * PADDING)
        panel.labels.append(Label(panel.width / 2, _TOP / 2, name))
        panel.height += PADDING / 2
        panel.bars.insert(0, Bar(0, 0, panel.width, panel.height, "white"))
        return panel

    def _by_number(self, split: Test, rows: NodeRows) -> Panel:
        """Draw a histogram of the classes, or the targets against the values."""
        ticks = [] if self.formatter.classes else self.target_axis.ticks
        left = PADDING + max((self.measure(text) + PADDING for _, text in ticks), default=0)
        area = Bar(left, _TOP, left + _WIDTH, _TOP + _HEIGHT, "")
        panel = Panel(area.right + PADDING, area.bottom)
        # Between whole numbers, a threshold is drawn halfway, so that it cuts no bar or jitter.
        cut = np.floor(split.threshold) + 0.5 if is_whole(rows.values) else split.threshold
        axis = self._axis(split, rows.values, cut)
        if self.formatter.classes:
            self._add_histogram(panel, area, axis, rows, cut)
        else:
            self._add_scatter(panel, area, axis, rows, cut)
        if math.isfinite(cut):
            x = left + _WIDTH * float(axis.position(np.array([cut]))[0])
            panel.lines.append(Line((x, area.top), (x, area.bottom), style="--"))
        self._add_axis(panel, left, _WIDTH, axis)
        return panel

    def _axis(self, split: Test, values: Floats, cut: float) -> Axis:
        """Return an axis that shows both sides of `cut`. It leaves out a long tail if it can."""
        encoding, whole = self.formatter.encoding(split), is_whole(values)
        axis = make_axis(self.formatter, split.feature, values, encoding)
        known = values[np.isfinite(values)]
        beside_cut = [cut - whole / 2, cut + whole / 2] * math.isfinite(cut)
        has_few_values = whole and np.ptp(known) < _N_BINS
        if has_few_values or not all(axis.low < value < axis.high for value in beside_cut):
            ends = [known.min(), known.max()] if len(known) else []
            spanned = np.array(ends + beside_cut + [np.nan] * bool(axis.band))
            axis = make_axis(self.formatter, split.feature, spanned, encoding)
            values = spanned if whole else values
        return with_room(axis, values, _BAND * bool(axis.band))

    def _add_histogram(
        self, panel: Panel, area: Bar, axis: Axis, rows: NodeRows, cut: float
    ) -> None:
        edges = _bin_edges(axis, cut, is_whole(rows.values))
        # On a very long axis, a value above the cut may be rounded to the cut's own position.
        above_cut = np.nextafter(axis.position(np.array([cut])), 1)
        positions = np.maximum(axis.position(rows.values), above_cut * (rows.values > cut))
        bins = np.searchsorted(edges[1:-1], positions) + 1  # the first bin is for missing values
        bins[np.isnan(rows.values)] = 0
        spans = [(0.38 * axis.band, 0.62 * axis.band), *pairwise(edges)]
        stacks = np.array([self._stack(rows.where(bins == n)) for n in range(len(spans))])
        totals = np.where(stacks[:, -1:] > 0, stacks[:, -1:], 1)
        stacks *= np.maximum(_HEIGHT / stacks.max(), _LOWEST_BAR / totals)
        for (start, end), stack in zip(spans, stacks, strict=True):
            gap = min(0.04, _WIDTH * (end - start) / 4)
            left, right = area.left + _WIDTH * start + gap, area.left + _WIDTH * end - gap
            panel.bars += [
                Bar(left, area.bottom - high, right, area.bottom - low, colour)
                for (low, high), (colour, _) in zip(pairwise(stack), self.colours, strict=True)
                if high > low
            ]

    def _stack(self, rows: NodeRows) -> Floats:
        """Return the boundaries between the layers of a bar, in rows, starting at 0."""
        stack: Floats = np.r_[0, np.bincount(rows.targets, rows.shares, len(self.colours)).cumsum()]
        return stack

    def _add_scatter(self, panel: Panel, area: Bar, axis: Axis, rows: NodeRows, cut: float) -> None:
        def height(targets: Floats) -> Any:
            return area.bottom - _HEIGHT * self.target_axis.position(targets)

        across = jittered(axis, rows.values, np.array([cut]), np.random.default_rng(0))
        panel.dots.append(np.c_[area.left + _WIDTH * across, height(rows.targets)][:_MAX_DOTS])
        middle = axis.position(np.array([cut]))[0]
        for start, end, kept in (
            (0.1 * axis.band, 0.9 * axis.band, np.isnan(rows.values)),
            (axis.band, middle, rows.values <= cut),
            (middle, 1, rows.values > cut),
        ):
            if kept.any():
                level = height(_mean(rows.targets[kept]))[0]
                ends = (area.left + _WIDTH * start, level), (area.left + _WIDTH * end, level)
                panel.lines.append(Line(*ends, _MEAN_COLOUR, 0.2))
        lowest = math.inf
        for position, text in self.target_axis.ticks:
            if (level := area.bottom - _HEIGHT * position) <= lowest - LINE:
                panel.labels.append(Label(area.left - PADDING, level, text, "right"))
                panel.lines.append(
                    Line((area.left - _TICK_LENGTH, level), (area.left, level), FAINT)
                )
                lowest = level
        panel.lines.append(Line((area.left, area.top), (area.left, area.bottom), FAINT))

    def _add_axis(self, panel: Panel, left: float, width: float, axis: Axis) -> None:
        """Add a horizontal axis at the bottom of a panel, with as many even ticks as have room."""
        bottom = panel.height
        panel.lines.append(Line((left + width * axis.band, bottom), (left + width, bottom), FAINT))
        ticks = [(left + width * position, text) for position, text in axis.ticks]
        missing, ticks = ticks[: bool(axis.band)], ticks[bool(axis.band) :]

        def span(x: float, text: str) -> tuple[float, float]:
            """Return the ends of a tick's text, which moves inward to stay in the panel."""
            start = max(min(x - self.measure(text) / 2, panel.width - self.measure(text)), 0)
            return start, start + self.measure(text)

        def has_room(chosen: list[tuple[float, str]]) -> bool:
            spans = [span(*tick) for tick in chosen]
            return all(one[1] + _TICK_GAP <= other[0] for one, other in pairwise(spans))

        choices = (
            missing + ticks[first:stop:step]
            for step in range(1, len(ticks) + 1)
            for first in range(len(ticks))
            for stop in range(len(ticks), first, -1)
        )
        for x, text in max(filter(has_room, choices), key=len, default=missing):
            panel.lines.append(Line((x, bottom), (x, bottom + _TICK_LENGTH), FAINT))
            panel.labels.append(
                Label(sum(span(x, text)) / 2, bottom + _TICK_LENGTH + LINE / 2, text)
            )
        panel.height += _TICK_LENGTH + LINE

    def _by_category(self, split: Test, rows: NodeRows) -> Panel:
        """Draw a strip for each category, with the left branch's above the right branch's."""
        is_multiway = self.tree.spreads_missing and math.isnan(split.threshold)
        sides = [rows] if is_multiway else [rows.where(rows.sides == side) for side in range(2)]
        limit = self.formatter.style.max_items * (2 if is_multiway else 1)
        groups = [self._categories(split.feature, side, limit) for side in sides]
        strips = [strip for group in groups for strip in group]
        left = 2 * PADDING + max(self.measure(name) for name, _ in strips)
        panel = Panel(left + _STRIP_WIDTH + PADDING, _TOP)
        longest = max(members.shares.sum() for _, members in strips)
        rng = np.random.default_rng(0)
        for index, group in enumerate(groups):
            if index:
                level = panel.height + PADDING / 2
                ends = (PADDING, level), (panel.width - PADDING, level)
                panel.lines.append(Line(*ends, style="--"))
                panel.height += PADDING
            for name, members in group:
                top, bottom = panel.height + 0.15, panel.height + _STRIP_HEIGHT - 0.15
                panel.labels.append(Label(left - PADDING, (top + bottom) / 2, name, "right"))
                area = Bar(left, top, left + _STRIP_WIDTH, bottom, "")
                if self.formatter.classes:
                    self._add_bar(panel, area, members, longest)
                else:
                    self._add_strip(panel, area, members, _MAX_DOTS / len(rows.values), rng)
                panel.height += _STRIP_HEIGHT
        if not self.formatter.classes:
            self._add_axis(panel, left, _STRIP_WIDTH, self.target_axis)
        return panel

    def _add_bar(self, panel: Panel, area: Bar, rows: NodeRows, longest: float) -> None:
        stack = area.left + _STRIP_WIDTH * self._stack(rows) / longest
        panel.bars += [
            Bar(start, area.top, end, area.bottom, colour)
            for (start, end), (colour, _) in zip(pairwise(stack), self.colours, strict=True)
            if end > start
        ]

    def _add_strip(
        self, panel: Panel, area: Bar, rows: NodeRows, share: float, rng: np.random.Generator
    ) -> None:
        """Add a dot for the targets of a share of the rows, and a line at the mean of them all."""
        shown = rows.targets[: math.ceil(share * len(rows.targets))]
        targets = np.r_[_mean(rows.targets), shown]
        mean, *across = area.left + _STRIP_WIDTH * self.target_axis.position(targets)
        panel.dots.append(np.c_[across, rng.uniform(area.top, area.bottom, len(across))])
        panel.lines.append(Line((mean, area.top), (mean, area.bottom), _MEAN_COLOUR, 0.2))

    def _categories(self, column: int, rows: NodeRows, limit: int) -> list[tuple[str, NodeRows]]:
        """Return the names and rows of the commonest categories, the others and missing values."""
        is_missing = np.isnan(rows.values)
        known = rows.where(~is_missing)
        codes, inverse = np.unique(known.values, return_inverse=True)
        commonest = codes[np.argsort(-np.bincount(inverse, known.shares), kind="stable")].tolist()
        encoding = self.formatter.schema.encoding(column)
        n_known = len(encoding.values) if isinstance(encoding, Categories) else 2
        # As in the conditions, a column of many categories names only those that matter.
        public = range(n_known) if n_known <= POOLED_CATEGORIES else self.formatter.needed[column]
        named = [int(code) for code in commonest if int(code) in public]
        named = sorted(named if len(codes) <= limit + 1 else named[:limit])
        strips = [
            (shorten(self.formatter.value(column, code), _LONGEST_NAME), known.values == code)
            for code in named
        ]
        groups = [(name, known.where(kept)) for name, kept in strips]
        if n_others := len(codes) - len(named):
            # Unseen categories share one code, so they cannot be counted.
            name = OTHER_CATEGORIES if codes[-1] >= n_known else format_count(n_others, "other")
            groups.append((name, known.where(~np.isin(known.values, named))))
        return groups + [("missing", rows.where(is_missing))] * bool(is_missing.any())


def _mean(targets: Floats) -> Floats:
    """Return the mean as an array of one item. Dividing first prevents overflow."""
    mean: Floats = (targets / len(targets)).sum(keepdims=True)
    return mean


def _bin_edges(axis: Axis, cut: float, whole: bool) -> Floats:
    """Return the positions of the edges of equal bins. One is at `cut`, if that is finite.

    With whole numbers, the edges lie halfway between them.
    """
    width = (1 - axis.band) / _N_BINS
    if whole:
        unit = (1 - axis.band) / (axis.high - axis.low)
        width = unit * math.ceil(width / unit)
    anchor = cut if math.isfinite(cut) else math.ceil(axis.low) + 0.5
    inner = axis.position(np.array([anchor])) + width * np.arange(-_N_BINS, _N_BINS + 1)
    edges: Floats = np.r_[axis.band, inner[(axis.band < inner) & (inner < 1)], 1]
    return edges
