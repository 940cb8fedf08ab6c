"""The kernels' two inner loops: a matrix product, and a sum of a table's rows.

Numba would store each sum after every term. So these are written in LLVM's terms, and keep their
sums in vector registers. Each has a definition in NumPy, which runs where nothing is compiled.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from c4ppo.support.kernels import compiled_as

LANES = 16
"""A layer's outputs come in multiples of this."""
_ROWS = 8
_CACHE_LINE = 16  # floats


def aligned_empty(*shape: int) -> np.ndarray:
    """An array of float32 that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    memory = np.empty(size + _CACHE_LINE, np.float32)
    return memory[-memory.ctypes.data // 4 % _CACHE_LINE :][:size].reshape(shape)


def aligned_copy(array: np.ndarray) -> np.ndarray:
    (copy := aligned_empty(*array.shape))[:] = array
    return copy


def _in_all_lanes(builder: Any, address: Any) -> Any:
    from llvmlite import ir

    empty, order = (ir.VectorType(kind, LANES)(None) for kind in (ir.FloatType(), ir.IntType(32)))
    in_first = builder.insert_element(empty, builder.load(address), ir.IntType(64)(0))
    return builder.shuffle_vector(in_first, in_first, order)


def _add_term(builder: Any, total: Any, left: Any, right: Any) -> None:
    term = builder.fmul(left, right, flags=["contract"])
    builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)


def _emit_block(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    """`add_product` for `_ROWS` rows and some vectors of columns, in LLVM's terms."""
    from llvmlite import binding, ir
    from numba.core import cgutils

    types, vector, integer = signature.args, ir.VectorType(ir.FloatType(), LANES), ir.IntType(64)
    left, right, out = (
        (types[n], context.make_array(types[n])(context, builder, arguments[n])) for n in range(3)
    )
    first_row, first_column = arguments[3], arguments[4]
    height, depth = (builder.extract_value(array[1].shape, 0) for array in (out, right))
    last_row = builder.sub(height, integer(1))

    def address(array: Any, *index: Any) -> Any:
        return cgutils.get_item_pointer(context, builder, array[0], array[1], index)

    def vector_at(array: Any, row: Any, part: int) -> Any:
        column = builder.add(first_column, integer(part * LANES))
        return builder.bitcast(address(array, row, column), vector.as_pointer())

    def row_at(offset: int) -> Any:
        """Rows past the end repeat the last, and so store the same sums again."""
        row = builder.add(first_row, integer(offset))
        return builder.select(builder.icmp_signed("<", row, last_row), row, last_row)

    def accumulate(rows: list[Any], sums: list[list[Any]], parts: range) -> None:
        with cgutils.for_range(builder, depth) as loop:
            weights = [builder.load(vector_at(right, loop.index, part), align=4) for part in parts]
            for row, totals in zip(rows, sums, strict=True):
                value = _in_all_lanes(builder, address(left, row, loop.index))
                for part, weight in zip(parts, weights, strict=True):
                    _add_term(builder, totals[part], value, weight)

    rows, parts = [row_at(offset) for offset in range(_ROWS)], range(len(types[5]))
    places = [[vector_at(out, row, part) for part in parts] for row in rows]
    sums = [
        [cgutils.alloca_once_value(builder, builder.load(at, align=4)) for at in row]
        for row in places
    ]
    if binding.get_host_cpu_features().get("avx512f"):
        accumulate(rows, sums, parts)
    else:  # fewer and narrower registers
        for part in parts:
            for half in (slice(_ROWS // 2), slice(_ROWS // 2, None)):
                accumulate(rows[half], sums[half], parts[part : part + 1])
    for row, totals in zip(places, sums, strict=True):
        for at, total in zip(row, totals, strict=True):
            builder.store(builder.load(total), at, align=4)


def _product_by_blocks() -> Callable[..., None]:
    from numba import extending, types

    def typed(_: Any, left: Any, right: Any, out: Any, row: Any, column: Any, vectors: Any) -> Any:
        return types.void(left, right, out, row, column, vectors), _emit_block

    add_block: Any = extending.intrinsic(typed)

    def loops(left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
        width = out.shape[1]
        for row in range(0, len(out), _ROWS):
            # The length of the last tuple is the number of vectors. It has to be part of the type.
            for column in range(0, width - LANES, 2 * LANES):
                add_block(left, right, out, row, column, (0, 0))
            if width % (2 * LANES):
                add_block(left, right, out, row, width - LANES, (0,))

    return loops


@compiled_as(_product_by_blocks)
def add_product(left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    """`left` may have any strides, and padding. The rows of the other two must be contiguous."""
    out += left[: len(out), : len(right)] @ right


def _emit_sum(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    """`sum_rows` for some vectors of columns."""
    from llvmlite import ir
    from numba.core import cgutils

    types, vector = signature.args, ir.VectorType(ir.FloatType(), LANES)
    table, rows, signs, start, out = (
        (types[n], context.make_array(types[n])(context, builder, arguments[n])) for n in range(5)
    )
    count, first_column, parts = arguments[5], arguments[6], range(len(types[7]))

    def address(array: Any, *index: Any) -> Any:
        return cgutils.get_item_pointer(context, builder, array[0], array[1], index)

    def vectors_at(array: Any, *row: Any) -> list[Any]:
        first = builder.bitcast(address(array, *row, first_column), vector.as_pointer())
        return [cgutils.gep(builder, first, part) for part in parts]

    sums = [cgutils.alloca_once_value(builder, builder.load(v, align=4)) for v in vectors_at(start)]
    with cgutils.for_range(builder, count) as loop:
        row = builder.sext(builder.load(address(rows, loop.index)), ir.IntType(64))
        sign = _in_all_lanes(builder, address(signs, loop.index))
        for total, at in zip(sums, vectors_at(table, row), strict=True):
            _add_term(builder, total, sign, builder.load(at, align=4))
    for total, at in zip(sums, vectors_at(out), strict=True):
        builder.store(builder.load(total), at, align=4)


def _sum_by_vectors() -> Callable[..., None]:
    from numba import extending, types

    def typed(
        _: Any, table: Any, rows: Any, signs: Any, start: Any, out: Any, n: Any, at: Any, size: Any
    ) -> Any:
        return types.void(table, rows, signs, start, out, n, at, size), _emit_sum

    add: Any = extending.intrinsic(typed)

    def loops(table: Any, rows: Any, signs: Any, count: Any, start: Any, out: Any) -> None:
        column, width = 0, len(out)
        while column + 4 * LANES <= width:
            add(table, rows, signs, start, out, count, column, (0, 0, 0, 0))
            column += 4 * LANES
        if column + 2 * LANES <= width:
            add(table, rows, signs, start, out, count, column, (0, 0))
            column += 2 * LANES
        if column < width:
            add(table, rows, signs, start, out, count, column, (0,))

    return loops


@compiled_as(_sum_by_vectors, inline=True)
def sum_rows(table: Any, rows: Any, signs: Any, count: Any, start: Any, out: Any) -> None:
    """`start` plus the first `count` of the table's `rows`, in int32, each times its sign."""
    out[:] = start + signs[:count] @ table[rows[:count]]


def _emit_spread(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    """`add_to_rows` for one vector of columns of one row."""
    from llvmlite import ir
    from numba.core import cgutils

    types, vector = signature.args, ir.VectorType(ir.FloatType(), LANES)
    table, signs, terms = (
        (types[n], context.make_array(types[n])(context, builder, arguments[n])) for n in range(3)
    )
    row, index, column = arguments[3:]

    def address(array: Any, *index: Any) -> Any:
        return cgutils.get_item_pointer(context, builder, array[0], array[1], index)

    place, term = (
        builder.bitcast(at, vector.as_pointer())
        for at in (address(table, row, column), address(terms, column))
    )
    total = cgutils.alloca_once_value(builder, builder.load(place, align=4))
    sign = _in_all_lanes(builder, address(signs, index))
    _add_term(builder, total, sign, builder.load(term, align=4))
    builder.store(builder.load(total), place, align=4)


def _spread_by_vectors() -> Callable[..., None]:
    from numba import extending, types

    def typed(_: Any, table: Any, signs: Any, terms: Any, row: Any, index: Any, at: Any) -> Any:
        return types.void(table, signs, terms, row, index, at), _emit_spread

    add: Any = extending.intrinsic(typed)

    def loops(table: Any, rows: Any, signs: Any, count: Any, terms: Any) -> None:
        for index in range(count):
            row = np.int64(rows[index])
            for vector in range(len(terms) // LANES):
                add(table, signs, terms, row, index, vector * LANES)

    return loops


@compiled_as(_spread_by_vectors, inline=True)
def add_to_rows(table: Any, rows: Any, signs: Any, count: Any, terms: Any) -> None:
    """The backward pass of `sum_rows`."""
    np.add.at(table, rows[:count], signs[:count, None] * terms)
