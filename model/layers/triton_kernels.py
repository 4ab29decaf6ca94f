# mypy: ignore-errors
# ruff: noqa: ANN001, ANN201, ANN202
"""The Triton kernels behind `fused_norm`, on features stored as (sample, row, column, channel).

A program takes one sample and BC channels, and every so-many-th tile of BP pixels. A norm is two
kernels each way: partial sums, then one pass that uses them. Without atomics, results repeat.
"""

import triton
import triton.language as tl

MOST_SUMS = 128
_MOST_SUMS = tl.constexpr(MOST_SUMS)
# One compilation then serves every size of image.
_kernel = triton.jit(do_not_specialize=["H", "W", "sum_count"])


@triton.jit
def _sample_and_channels(BC: tl.constexpr):
    return tl.program_id(2).to(tl.int64), tl.program_id(1) * BC + tl.arange(0, BC)


@triton.jit
def _load(sample, pixels, c, C, inside):
    return tl.load(sample + pixels[:, None] * C + c[None, :], inside, 0.0).to(tl.float32)


@triton.jit
def _store_sums(sums, first, second, n, c, C):
    at = sums + (n * tl.num_programs(0) + tl.program_id(0)) * 2 * C + c
    tl.store(at, tl.sum(first, 0), c < C)
    tl.store(at + C, tl.sum(second, 0), c < C)


@triton.jit
def _totals(sums, sum_count, n, c, C):
    rows = tl.arange(0, _MOST_SUMS)
    inside = (rows < sum_count)[:, None] & (c < C)[None, :]
    sums += n * sum_count * 2 * C
    first, second = _load(sums, 2 * rows, c, C, inside), _load(sums, 2 * rows + 1, c, C, inside)
    return tl.sum(first, 0), tl.sum(second, 0)


@triton.jit
def _origin(sample, c, H, W, C):
    """Sums are taken around the middle pixel's value, so that the variance does not cancel."""
    return tl.load(sample + (H // 2 * W + W // 2) * C + c, c < C, 0.0).to(tl.float32)


@triton.jit
def _mirrored(padded, H, W, MARGIN: tl.constexpr):
    """The pixel that each padded pixel shows."""
    row, column = padded // (W + 2 * MARGIN) - MARGIN, padded % (W + 2 * MARGIN) - MARGIN
    return (H - 1 - tl.abs(H - 1 - tl.abs(row))) * W + W - 1 - tl.abs(W - 1 - tl.abs(column))


@triton.jit
def _image_of(index, size, MARGIN: tl.constexpr):
    """Where a row or column shows again in the margin, and whether it does."""
    near_start = index <= MARGIN
    shows = (index > 0) & (index < size - 1) & (near_start | (index >= size - 1 - MARGIN))
    return tl.where(near_start, -index, 2 * (size - 1) - index) + MARGIN, shows[:, None]


@triton.jit
def _folded(padded, n, p, c, H, W, C, inside, MARGIN: tl.constexpr):
    """The sum of a gradient over the up to four places where pixel p shows."""
    row, column, stride = p // W + MARGIN, p % W + MARGIN, W + 2 * MARGIN
    padded += n * (H + 2 * MARGIN) * stride * C
    total = _load(padded, row * stride + column, c, C, inside)
    if MARGIN > 0:
        row_2, has_row = _image_of(p // W, H, MARGIN)
        column_2, has_column = _image_of(p % W, W, MARGIN)
        total += _load(padded, row_2 * stride + column, c, C, inside & has_row)
        total += _load(padded, row * stride + column_2, c, C, inside & has_column)
        total += _load(padded, row_2 * stride + column_2, c, C, inside & has_row & has_column)
    return total


@triton.jit
def _before_activation(grad, x, stats, n, p, c, H, W, C, slope, inside, MARGIN: tl.constexpr):
    """The gradient there, the normalised features, and their scale."""
    total = _folded(grad, n, p, c, H, W, C, inside, MARGIN)
    mean = tl.load(stats + n * 2 * C + c, c < C, 0.0)[None, :]
    scale = tl.load(stats + n * 2 * C + C + c, c < C, 0.0)[None, :]
    value = (_load(x + n * H * W * C, p, c, C, inside) - mean) * scale
    return tl.where(value > 0, total, total * slope), value, scale


@_kernel
def sum_features(x, sums, H, W, C, BC: tl.constexpr, BP: tl.constexpr):
    n, c = _sample_and_channels(BC)
    x += n * H * W * C
    origin = _origin(x, c, H, W, C)[None, :]
    first, second = tl.zeros((BP, BC), tl.float32), tl.zeros((BP, BC), tl.float32)
    for start in range(tl.program_id(0) * BP, H * W, tl.num_programs(0) * BP):
        p = start + tl.arange(0, BP)
        inside = (p < H * W)[:, None] & (c < C)[None, :]
        value = tl.where(inside, _load(x, p, c, C, inside) - origin, 0.0)
        first += value
        second += value * value
    _store_sums(sums, first, second, n, c, C)


@_kernel
def normalise(
    x, sums, residual, out, stats, sum_count, slope, epsilon, H, W, C,
    ADDS: tl.constexpr, MARGIN: tl.constexpr, BC: tl.constexpr, BP: tl.constexpr,
):  # fmt: skip
    n, c = _sample_and_channels(BC)
    x += n * H * W * C
    first, second = _totals(sums, sum_count, n, c, C)
    shift = first / (H * W)
    mean = shift + _origin(x, c, H, W, C)
    scale = tl.rsqrt(tl.maximum(second / (H * W) - shift * shift, 0.0) + epsilon)
    if tl.program_id(0) == 0:
        tl.store(stats + n * 2 * C + c, mean, c < C)
        tl.store(stats + n * 2 * C + C + c, scale, c < C)
    count = (H + 2 * MARGIN) * (W + 2 * MARGIN)
    for start in range(tl.program_id(0) * BP, count, tl.num_programs(0) * BP):
        p = start + tl.arange(0, BP)
        inside = (p < count)[:, None] & (c < C)[None, :]
        shown = _mirrored(p, H, W, MARGIN)
        value = (_load(x, shown, c, C, inside) - mean[None, :]) * scale[None, :]
        value = tl.where(value > 0, value, value * slope)
        if ADDS:
            value += _load(residual + n * H * W * C, shown, c, C, inside)
        tl.store(out + n * count * C + (p[:, None] * C + c[None, :]), value, inside)


@_kernel
def sum_gradients(
    grad, x, stats, sums, slope, H, W, C, MARGIN: tl.constexpr, BC: tl.constexpr, BP: tl.constexpr
):
    n, c = _sample_and_channels(BC)
    first, second = tl.zeros((BP, BC), tl.float32), tl.zeros((BP, BC), tl.float32)
    for start in range(tl.program_id(0) * BP, H * W, tl.num_programs(0) * BP):
        p = start + tl.arange(0, BP)
        inside = (p < H * W)[:, None] & (c < C)[None, :]
        g, value, _ = _before_activation(grad, x, stats, n, p, c, H, W, C, slope, inside, MARGIN)
        first += g
        second += g * value
    _store_sums(sums, first, second, n, c, C)


@_kernel
def input_gradient(
    grad, x, stats, sums, out, sum_count, slope, H, W, C,
    MARGIN: tl.constexpr, BC: tl.constexpr, BP: tl.constexpr,
):  # fmt: skip
    n, c = _sample_and_channels(BC)
    first, second = _totals(sums, sum_count, n, c, C)
    for start in range(tl.program_id(0) * BP, H * W, tl.num_programs(0) * BP):
        p = start + tl.arange(0, BP)
        inside = (p < H * W)[:, None] & (c < C)[None, :]
        g, value, scale = _before_activation(
            grad, x, stats, n, p, c, H, W, C, slope, inside, MARGIN
        )
        g = (g - (first[None, :] + value * second[None, :]) / (H * W)) * scale
        tl.store(out + n * H * W * C + (p[:, None] * C + c[None, :]), g, inside)


@_kernel
def reflect(x, out, H, W, C, MARGIN: tl.constexpr, BC: tl.constexpr, BP: tl.constexpr):
    n, c = _sample_and_channels(BC)
    count = (H + 2 * MARGIN) * (W + 2 * MARGIN)
    for start in range(tl.program_id(0) * BP, count, tl.num_programs(0) * BP):
        p = start + tl.arange(0, BP)
        inside = (p < count)[:, None] & (c < C)[None, :]
        value = _load(x + n * H * W * C, _mirrored(p, H, W, MARGIN), c, C, inside)
        tl.store(out + n * count * C + (p[:, None] * C + c[None, :]), value, inside)


@_kernel
def fold(grad, out, H, W, C, MARGIN: tl.constexpr, BC: tl.constexpr, BP: tl.constexpr):
    n, c = _sample_and_channels(BC)
    for start in range(tl.program_id(0) * BP, H * W, tl.num_programs(0) * BP):
        p = start + tl.arange(0, BP)
        inside = (p < H * W)[:, None] & (c < C)[None, :]
        total = _folded(grad, n, p, c, H, W, C, inside, MARGIN)
        tl.store(out + n * H * W * C + (p[:, None] * C + c[None, :]), total, inside)
