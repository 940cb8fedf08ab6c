"""A `tables` network as kernels, forward and backward. `network.py` has their definition.

They give a position the same bits in any batch. The Kaggle file includes this source.
"""

from typing import NamedTuple

import numpy as np

from c4ppo.agents.tables.head import Head, Units, new_units, run_head, run_head_backward
from c4ppo.agents.tables.lookups import Families, Scratch, new_scratch, spread_family, sum_family
from c4ppo.agents.tables.shapes import Layout
from c4ppo.support.kernels import inlined, kernel
from c4ppo.support.vectors import aligned_copy, aligned_empty

CERTAINTY_BONUS = 0.5
"""Added to the score of a sure win, and taken from that of a sure loss."""
TIE_BREAK = 0.05
"""This share of a score flattens more slowly than tanh, so that it still ranks winning moves."""
_TILE = 32
"""The head runs once it has so many sums, which then still lie in the nearest cache."""
_ONE = np.float32(1)


class Verdicts(NamedTuple):
    logits: np.ndarray
    values: np.ndarray
    means: np.ndarray
    """The policy's mean of the moves' values."""


class Model(NamedTuple):
    layout: Layout
    table: np.ndarray
    head: Head
    temperature: np.float32


class Judge:
    """It reads the table where that is, and has a copy of the other weights."""

    def __init__(self, layout: Layout, weights: dict[str, np.ndarray]) -> None:
        self._layers = [f"layers.{n}" for n in range(len(weights)) if f"layers.{n}.bias" in weights]
        first, *later = (weights[f"{name}.weight"].T for name in self._layers)
        self._scale, size = weights["scale"][0], first.shape[1]
        head = Head(
            self._scale * first,
            np.reshape(later, (-1, size, size)),
            np.stack([weights[f"{name}.bias"] for name in self._layers]),
            self._scale * weights["direct_head.weight"][0],
            weights["value_head.weight"][0],
            weights["value_head.bias"],
        )
        head = Head._make(map(aligned_copy, head))
        self._model = Model(layout, weights["table.weight"], head, weights["temperature"][0])

    def __call__(self, families: Families) -> Verdicts:
        return self.forward(families, keeps_sums=False)[0]

    def forward(self, families: Families, *, keeps_sums: bool) -> tuple[Verdicts, np.ndarray]:
        """The second result is for `backward`, with `keeps_sums`."""
        (count, actions), width = families.payoffs.shape, self._model.table.shape[1]
        verdicts = Verdicts(
            np.empty((count, actions), np.float32), *np.empty((2, count), np.float32)
        )
        work, units = new_scratch(self._model.layout, width), self._new_units(families)
        sums = aligned_empty(
            count + len(families.children) if keeps_sums else len(units.outputs), width
        )
        _forward(self._model, families, work, units, sums, keeps_sums, verdicts)
        return verdicts, sums

    def backward(self, families: Families, sums: np.ndarray, d: Verdicts) -> dict[str, np.ndarray]:
        """The gradient of each weight, by its name."""
        layout, table, head, _ = model = self._model
        transposed = {name: getattr(head, name).swapaxes(-1, -2) for name in ("first", "later")}
        back = head._replace(**{name: aligned_copy(array) for name, array in transposed.items()})
        d_table, *of_head = (aligned_empty(*array.shape) for array in (table, *head))
        for array in (d_table, *of_head):
            array.fill(0)
        d_head, work = Head._make(of_head), new_scratch(layout, table.shape[1])
        units, d_units = self._new_units(families), self._new_units(families)
        _backward(model, back, families, work, units, d_units, sums, d, d_table, d_head)
        matrices = [self._scale * d_head.first, *d_head.later]
        found = {
            "table.weight": d_table,
            "direct_head.weight": self._scale * d_head.direct[None],
            "value_head.weight": d_head.output[None],
            "value_head.bias": d_head.output_bias,
        }
        for name, matrix, biases in zip(self._layers, matrices, d_head.biases, strict=True):
            found |= {f"{name}.weight": matrix.T.copy(), f"{name}.bias": biases}
        return found

    def _new_units(self, families: Families) -> Units:
        return new_units(self._model.head, _TILE + families.payoffs.shape[1])


@inlined
def _tile_from(families: Families, first: int) -> int:
    """Where the tile ends that begins with this position."""
    end = first + 1
    while end < len(families.boards) and _place(families, end) - _place(families, first) < _TILE:
        end += 1
    return end


@inlined
def _place(families: Families, row: int) -> int:
    """Among all the sums, where each position's is followed by those of its children."""
    return row + families.starts[row]


@inlined
def _span(families: Families, row: int) -> slice:
    """Of a position's children."""
    return slice(families.starts[row], families.starts[row + 1])


@kernel
def _forward(
    model: Model,
    families: Families,
    work: Scratch,
    units: Units,
    all_sums: np.ndarray,
    keeps_sums: bool,
    out: Verdicts,
) -> None:
    end = 0
    while end < len(families.boards):
        first, end = end, _tile_from(families, end)
        start = _place(families, first)
        sums = all_sums[start * keeps_sums :][: _place(families, end) - start]
        for row in range(first, end):
            board, children = families.boards[row], families.children[_span(families, row)]
            sum_family(
                model.layout,
                model.table,
                board,
                children,
                work,
                sums[_place(families, row) - start :],
            )
        run_head(model.head, sums, units)
        for row in range(first, end):
            _score_moves(
                families,
                row,
                units.outputs[_place(families, row) - start :],
                model.temperature,
                out,
            )


@inlined
def _score_moves(
    families: Families, row: int, outputs: np.ndarray, temperature: np.float32, out: Verdicts
) -> None:
    payoffs, logits, children = (
        families.payoffs[row],
        out.logits[row],
        families.children[_span(families, row)],
    )
    out.values[row], child, highest = _tanh(outputs[0]), 0, np.float32(-np.inf)
    for action in range(len(payoffs)):
        score = payoffs[action]
        if np.isnan(score):
            is_same_mover, child = children[child, -1] == families.boards[row, -1], child + 1
            output = outputs[child] if is_same_mover else -outputs[child]
            outputs[child] = value = _tanh(output)
            score = value + np.float32(TIE_BREAK) * (output / (_ONE + abs(output)) - value)
        elif abs(score) == 1:
            score *= np.float32(1 + CERTAINTY_BONUS)
        logits[action] = score / temperature
        highest = max(highest, logits[action])
    child, total, mean = 0, np.float32(0), np.float32(0)
    for action in range(len(payoffs)):
        value = payoffs[action]
        if np.isnan(value):
            value, child = outputs[child + 1], child + 1
        if value >= -1:
            weight = np.exp(logits[action] - highest) if logits[action] < highest else _ONE
            total, mean = total + weight, mean + weight * value
    out.means[row] = mean / max(total, _ONE)


@inlined
def _tanh(x: np.float32) -> np.float32:
    """Through `exp`, which is several times quicker."""
    return _ONE - (_ONE + _ONE) / (np.exp(min(x + x, np.float32(80))) + _ONE)


@kernel
def _backward(
    model: Model,
    back: Head,
    families: Families,
    work: Scratch,
    units: Units,
    d_units: Units,
    all_sums: np.ndarray,
    d: Verdicts,
    d_table: np.ndarray,
    d_head: Head,
) -> None:
    end = 0
    while end < len(families.boards):
        first, end = end, _tile_from(families, end)
        start = _place(families, first)
        sums = all_sums[start : _place(families, end)]
        run_head(model.head, sums, units)  # again, which is quicker than keeping its activations
        for row in range(first, end):
            at = _place(families, row) - start
            _score_moves_backward(
                families, row, units.outputs[at:], model.temperature, d, d_units.outputs[at:]
            )
        run_head_backward(back, sums, units, d_units, d_head)
        for row in range(first, end):
            board, children = families.boards[row], families.children[_span(families, row)]
            d_sums = d_units.inputs[_place(families, row) - start :]
            spread_family(model.layout, d_table, board, children, work, d_sums)


@inlined
def _score_moves_backward(
    families: Families,
    row: int,
    outputs: np.ndarray,
    temperature: np.float32,
    d: Verdicts,
    d_outputs: np.ndarray,
) -> None:
    payoffs, children, child = families.payoffs[row], families.children[_span(families, row)], 0
    d_outputs[0] = d.values[row] * (_ONE - _tanh(outputs[0]) ** 2)
    for action in range(len(payoffs)):
        if np.isnan(payoffs[action]):
            is_same_mover, child = children[child, -1] == families.boards[row, -1], child + 1
            slope = (1 - TIE_BREAK) * (_ONE - _tanh(outputs[child]) ** 2)
            slope += TIE_BREAK / (_ONE + abs(outputs[child])) ** 2
            d_outputs[child] = (
                d.logits[row, action] / temperature * (slope if is_same_mover else -slope)
            )
