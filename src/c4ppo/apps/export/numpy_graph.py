"""Runs a traced torch network with NumPy alone. The Kaggle file includes this source.

Each operation has the name of torch's own, and takes all the arguments of its schema, in order.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

Array = np.ndarray
Sizes = list[int]


def _affine(x: Array, scale: Array | None, bias: Array | None, trailing_axes: int = 0) -> Array:
    widen = (..., *[None] * trailing_axes)
    x = x if scale is None else x * scale[widen]
    return x if bias is None else x + bias[widen]


def _standardize(x: Array, last_axes: int, epsilon: float) -> Array:
    axes = tuple(range(-last_axes, 0))
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


def _layer_norm(x: Array, shape: Sizes, scale: Array, bias: Array, eps: float, *_: Any) -> Array:
    return _affine(_standardize(x, len(shape), eps), scale, bias)


def _rms_norm(x: Array, shape: Sizes, scale: Array, eps: float | None) -> Array:
    mean_square = np.square(x).mean(tuple(range(-len(shape), 0)), keepdims=True)
    return _affine(x / np.sqrt(mean_square + (eps or np.finfo(x.dtype).eps)), scale, None)


def _group_norm(x: Array, groups: int, scale: Array, bias: Array, eps: float, *_: Any) -> Array:
    normal = _standardize(x.reshape(len(x), groups, -1), 1, eps).reshape(x.shape)
    return _affine(normal, scale, bias, x.ndim - 2)


def _channel_norm(
    x: Array, scale: Array, bias: Array, mean: Array | None, variance: Array, *options: Any
) -> Array:
    """Batch or instance normalization: by the running statistics, if the layer keeps any."""
    eps = options[2]
    if mean is None:
        return _affine(_standardize(x, x.ndim - 2, eps), scale, bias, x.ndim - 2)
    deviation = np.sqrt(variance + eps)
    normal = _affine(x, 1 / deviation, -mean / deviation, x.ndim - 2)
    return _affine(normal, scale, bias, x.ndim - 2)


def _log_softmax(x: Array, axis: int, *_: Any) -> Array:
    x = x - x.max(axis, keepdims=True)
    return x - np.log(np.exp(x).sum(axis, keepdims=True))


def _sigmoid(x: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(x / 2)


def _gelu(x: Array, approximate: str) -> Array:
    if approximate == "tanh":
        return x * _sigmoid(2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))
    return x * (0.5 + 0.5 * np.vectorize(math.erf)(x / math.sqrt(2)))


def _elu(x: Array, alpha: float = 1.6732632, scale: float = 1.050701, inner: float = 1) -> Array:
    """The defaults make it SELU."""
    return scale * np.where(x > 0, x, alpha * np.expm1(inner * np.minimum(x, 0)))


def _attend(queries: Array, keys: Array, values: Array, mask: Array | None, *options: Any) -> Array:
    _dropout, is_causal, scale = options[:3]
    scores = queries @ keys.swapaxes(-1, -2) * (scale or queries.shape[-1] ** -0.5)
    mask = np.tri(*scores.shape[-2:], dtype=bool) if is_causal else mask
    if mask is not None:
        scores = np.where(mask, scores, -np.inf) if mask.dtype == bool else scores + mask
    return np.exp(_log_softmax(scores, -1)) @ values


def _pad(x: Array, widths: Sizes, mode: str, value: float | None) -> Array:
    pairs = np.reshape(widths, (-1, 2)).tolist()
    pairs = [[0, 0]] * (x.ndim - len(pairs)) + pairs[::-1]
    if mode == "constant":
        return np.pad(x, pairs, constant_values=value or 0)
    numpy_mode: Any = {"replicate": "edge", "circular": "wrap"}.get(mode, mode)
    return np.pad(x, pairs, numpy_mode)


def _windows(
    x: Array, size: Sizes, stride: Sizes, padding: Sizes | str, dilation: Sizes, fill: float = 0
) -> Array:
    """From (batch, channels, *plane) to (batch, channels, *places, *size)."""
    size, stride, dilation = (np.resize(v, x.ndim - 2).tolist() for v in (size, stride, dilation))
    spans = [(length - 1) * gap + 1 for length, gap in zip(size, dilation, strict=True)]
    if padding == "same":
        widths = [((span - 1) // 2, span // 2) for span in spans]
    else:
        widths = [(w, w) for w in np.resize(0 if padding == "valid" else padding, len(size))]
    padded = np.pad(x, [(0, 0), (0, 0), *widths], constant_values=fill)
    windows = np.lib.stride_tricks.sliding_window_view(padded, spans, tuple(range(2, x.ndim)))
    every_step: Any = (..., *(slice(None, None, step) for step in (*stride, *dilation)))
    return windows[every_step]


def _convolve(x: Array, weight: Array, bias: Array | None, *options: Any) -> Array:
    stride, padding, dilation, groups = options
    windows, plane = _windows(x, list(weight.shape[2:]), stride, padding, dilation), x.ndim - 2
    summed = [1, *range(-plane, 0)]
    parts = zip(np.split(windows, groups, 1), np.split(weight, groups), strict=True)
    outputs = np.concatenate([np.tensordot(part, w, (summed, summed)) for part, w in parts], -1)
    return np.moveaxis(_affine(outputs, None, bias), -1, 1)


def _max_pool(x: Array, size: Sizes, stride: Sizes, padding: Sizes, gaps: Sizes, *_: Any) -> Array:
    return _windows(x, size, stride or size, padding, gaps, -np.inf).max((-2, -1))


def _average_pool(x: Array, size: Sizes, stride: Sizes, padding: Sizes, *_: Any) -> Array:
    return _windows(x, size, stride or size, padding, [1]).mean((-2, -1))


def _adaptive_average_pool(x: Array, size: Sizes) -> Array:
    for axis, count in zip((-2, -1), size, strict=True):
        length = x.shape[axis]
        bins = [
            range(i * length // count, math.ceil((i + 1) * length / count)) for i in range(count)
        ]
        x = np.stack([x.take(cells, axis).mean(axis) for cells in bins], axis)
    return x


def _reduction(function: Callable[..., Array]) -> Callable[..., Array]:
    def reduce(x: Array, axes: Sizes | int | None = None, keep: bool = False, *_: Any) -> Array:
        return function(x, tuple(axes) or None if isinstance(axes, list) else axes, keepdims=keep)

    return reduce


def _extreme(of_all: Any, place_of: Any, of_two: Any) -> Callable[..., Any]:
    """Torch's `max` or `min`: of a whole tensor, of two, or along an axis with its indices."""

    def find(x: Array, axis: Any = None, keep: bool = False) -> Any:
        if axis is None:
            return of_all(x)
        if isinstance(axis, np.ndarray):
            return of_two(x, axis)
        return of_all(x, axis, keepdims=keep), place_of(x, axis, keepdims=keep)

    return find


def _variance(x: Array, *options: Any) -> Array:
    """The options are the axes, the correction and `keepdim`, or only the correction."""
    if len(options) == 1:
        options = None, options[0], False
    axes, correction, keep = options
    lost = 1 if correction is None else int(correction)
    return x.var(tuple(axes) if axes else None, ddof=lost, keepdims=keep)


def _norm(x: Array, order: float, axes: Sizes | None, keep: bool, *_: Any) -> Array:
    if order == math.inf:
        return _reduction(np.max)(abs(x), axes, keep)
    return _reduction(np.sum)(abs(x) ** order, axes, keep) ** (1 / order)


def _sort(x: Array, axis: int, descending: bool) -> tuple[Array, Array]:
    order = np.argsort(-x if descending else x, axis, kind="stable")
    return np.take_along_axis(x, order, axis), order


def _top(x: Array, count: int, axis: int, largest: bool, *_: Any) -> list[Array]:
    return [_along(axis, part, slice(count)) for part in _sort(x, axis, largest)]


def _with_part(x: Array, part: Array, axis: int, index: Any) -> Array:
    x = x.copy()
    x[(slice(None),) * (axis % x.ndim) + (index,)] = part
    return x


def _along(axis: int, x: Array, index: Any) -> Array:
    return x[(slice(None),) * (axis % x.ndim) + (index,)]


def _chunks(x: Array, size: int, axis: int) -> list[Array]:
    return np.split(x, range(size, x.shape[axis], size), axis)


_OPERATORS = "and_ or_ xor lshift rshift mul matmul eq ne gt ge lt le neg pow abs getitem"
_ELEMENTWISE = (
    "exp expm1 log log1p log2 sign sqrt square reciprocal sin cos tanh maximum minimum ceil floor "
    "isnan isinf bitwise_and bitwise_or bitwise_xor logical_and logical_or logical_not tril triu"
)
_REDUCTIONS = "all amax amin any argmax argmin mean prod sum"
OPERATIONS: dict[str, Callable[..., Any]] = {
    **{name.strip("_"): getattr(operator, name) for name in _OPERATORS.split()},
    **{name: getattr(np, name) for name in _ELEMENTWISE.split()},
    **{name: _reduction(getattr(np, name)) for name in _REDUCTIONS.split()},
    "adaptive_avg_pool2d": _adaptive_average_pool,
    "add": lambda x, y, alpha: x + y if alpha == 1 else x + alpha * y,
    "avg_pool2d": _average_pool,
    "baddbmm": lambda bias, x, y, beta, alpha: beta * bias + alpha * (x @ y),
    "batch_norm": _channel_norm,
    "bitwise_left_shift": operator.lshift,
    "bitwise_not": operator.invert,
    "bmm": operator.matmul,
    "cat": np.concatenate,
    "chunk": lambda x, count, axis: _chunks(x, math.ceil(x.shape[axis] / count), axis),
    "clamp": lambda x, low, high: x.clip(low, high),
    "conv1d": _convolve,
    "conv2d": _convolve,
    "copy": lambda x, source, *_: np.broadcast_to(source, x.shape),
    "cumsum": lambda x, axis, *_: x.cumsum(axis),
    "diagonal": np.diagonal,
    "div": operator.truediv,
    "elu": _elu,
    "embedding": lambda table, indices, *_: table[indices],
    "erf": np.vectorize(math.erf),
    "fill": lambda x, value: np.full_like(x, value),
    "flip": np.flip,
    "floor_divide": operator.floordiv,
    "gather": lambda x, axis, indices, *_: np.take_along_axis(x, indices, axis),
    "gelu": _gelu,
    "group_norm": _group_norm,
    "hardswish": lambda x: x * (x / 6 + 0.5).clip(0, 1),
    "hardtanh": np.clip,
    "index": lambda x, indices: x[tuple(slice(None) if i is None else i for i in indices)],
    "index_select": lambda x, axis, indices: x.take(indices, axis),
    "instance_norm": _channel_norm,
    "layer_norm": _layer_norm,
    "leaky_relu": lambda x, slope: np.where(x > 0, x, slope * x),
    "lerp": lambda x, y, share: x + share * (y - x),
    "linalg_vector_norm": _norm,
    "linear": lambda x, weight, bias: _affine(x @ weight.T, None, bias),
    "log_softmax": _log_softmax,
    "masked_fill": lambda x, mask, value: np.where(mask, value, x),
    "max": _extreme(np.max, np.argmax, np.maximum),
    "min": _extreme(np.min, np.argmin, np.minimum),
    "max_pool2d": _max_pool,
    "mish": lambda x: x * np.tanh(np.logaddexp(0, x)),
    "mm": operator.matmul,
    "mT": lambda x: x.swapaxes(-1, -2),
    "nan_to_num": lambda x, nan, *_: np.nan_to_num(x, nan=nan or 0),
    "native_batch_norm_legit_no_training": lambda *given: [_channel_norm(*given[:6], *given[5:])],
    "numpy_T": np.transpose,
    "pad": _pad,
    "permute": np.transpose,
    "prelu": lambda x, slopes: np.where(x > 0, x, _affine(x, slopes, None, x.ndim - 2)),
    "relu": lambda x: np.maximum(x, 0),
    "relu6": lambda x: x.clip(0, 6),
    "remainder": operator.mod,
    "repeat": np.tile,
    "rms_norm": _rms_norm,
    "roll": lambda x, shifts, axes: np.roll(x, shifts, axes or None),
    "round": np.round,
    "rsqrt": lambda x: x**-0.5,
    "rsub": lambda x, y, alpha: y - alpha * x,
    "scaled_dot_product_attention": _attend,
    "select": lambda x, axis, index: _along(axis, x, index),
    "select_scatter": _with_part,
    "selu": _elu,
    "sigmoid": _sigmoid,
    "silu": lambda x: x * _sigmoid(x),
    "slice": lambda x, axis, *limits: _along(axis, x, slice(*limits)),
    "slice_scatter": lambda x, part, axis, *limits: _with_part(x, part, axis, slice(*limits)),
    "softmax": lambda x, axis, *_: np.exp(_log_softmax(x, axis)),
    "softplus": lambda x, beta, _: np.logaddexp(0, beta * x) / beta,
    "sort": _sort,
    "split": _chunks,
    "split_with_sizes": lambda x, sizes, axis: np.split(x, np.cumsum(sizes)[:-1], axis),
    "stack": np.stack,
    "std": lambda *arguments: np.sqrt(_variance(*arguments)),
    "sub": lambda x, y, alpha: x - y if alpha == 1 else x - alpha * y,
    "topk": _top,
    "transpose": np.swapaxes,
    "unbind": lambda x, axis: list(np.moveaxis(x, axis, 0)),
    "var": _variance,
    "where": np.where,
    # The exporter writes every change of shape or type as one of these.
    "broadcast": np.broadcast_to,
    "reshape": np.reshape,
}


def run_graph(graph: dict[str, Any], known: dict[str, Any]) -> list[Array]:
    """The graph's outputs. `known` has its inputs and its weights, and gains every result."""

    def look_up(argument: Any) -> Any:
        if isinstance(argument, list):
            return [look_up(part) for part in argument]
        return known[argument["node"]] if isinstance(argument, dict) else argument

    for name, operation, arguments, dtype in graph["steps"]:
        result = OPERATIONS[operation](*look_up(arguments))
        known[name] = np.asarray(result, dtype) if dtype else result
    return [known[name] for name in graph["outputs"]]
