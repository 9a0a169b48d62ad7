"""PyTorch's semantics, written out in NumPy with plain loops."""

import itertools
import math

import numpy as np

erf = np.vectorize(math.erf, otypes=[float])


def softplus(x):
    return np.logaddexp(x, 0)


def softmax(x, axis):
    return np.exp(x - np.logaddexp.reduce(x, axis, keepdims=True))


def _each(value, rank):
    return np.broadcast_to(value, rank)


def conv(x, w, b=None, stride=1, padding=0, dilation=1, groups=1):
    rank = w.ndim - 2
    stride, dilation = _each(stride, rank), _each(dilation, rank)
    reach = (np.array(w.shape[2:]) - 1) * dilation
    pads = (
        [(r // 2, r - r // 2) for r in reach] if padding == "same" else [(p, p) for p in _each(padding, rank)]
    )
    x = np.pad(x, [(0, 0), (0, 0), *pads])
    y = np.zeros((len(x), len(w), *((np.array(x.shape[2:]) - reach - 1) // stride + 1)))
    for channel, *at in np.ndindex(y.shape[1:]):
        first = channel // (len(w) // groups) * w.shape[1]
        window = [
            slice(i * s, i * s + r + 1, d) for i, s, r, d in zip(at, stride, reach, dilation, strict=True)
        ]
        patch = x[:, first : first + w.shape[1], *window]
        y[:, channel, *at] = (patch * w[channel]).reshape(len(x), -1).sum(1) + (
            0 if b is None else b[channel]
        )
    return y


def conv_transpose(x, w, b=None, stride=1, padding=0, output_padding=0, groups=1, dilation=1):
    rank = w.ndim - 2
    stride, padding, dilation = (_each(value, rank) for value in (stride, padding, dilation))
    reach = (np.array(w.shape[2:]) - 1) * dilation
    full = (np.array(x.shape[2:]) - 1) * stride + reach + 1 + output_padding
    y = np.zeros((len(x), w.shape[1] * groups, *full))
    for item, channel, *at in np.ndindex(x.shape):
        first = channel // (len(w) // groups) * w.shape[1]
        window = [
            slice(i * s, i * s + r + 1, d) for i, s, r, d in zip(at, stride, reach, dilation, strict=True)
        ]
        y[item, first : first + w.shape[1], *window] += x[item, channel, *at] * w[channel]
    y = y[:, :, *(slice(p, n - p) for p, n in zip(padding, full, strict=True))]
    return y if b is None else y + b.reshape(-1, *[1] * rank)


def _pool_windows(shape, kernel, stride, padding, dilation, ceil_mode):
    """The output's shape, and for each output: its real positions, and its size with padding."""
    rank, axes = len(shape), []
    for n, k, s, p, d in zip(
        shape, *(_each(v, rank) for v in (kernel, stride, padding, dilation)), strict=True
    ):
        count = (math.ceil if ceil_mode else math.floor)((n + 2 * p - d * (k - 1) - 1) / s) + 1
        count -= ceil_mode and (count - 1) * s >= n + p
        taps = [[i * s - p + j * d for j in range(k)] for i in range(count)]
        axes.append([([t for t in row if 0 <= t < n], sum(t < n + p for t in row)) for row in taps])
    windows = [
        (list(itertools.product(*(r for r, _ in w))), math.prod(c for _, c in w))
        for w in itertools.product(*axes)
    ]
    return tuple(map(len, axes)), windows


def avg_pool(x, kernel, stride=None, padding=0, ceil_mode=False, count_include_pad=True, divisor=None):
    shape, windows = _pool_windows(x.shape[2:], kernel, stride or kernel, padding, 1, ceil_mode)
    means = [
        sum(x[:, :, *at] for at in real) / (divisor or (padded if count_include_pad else len(real)))
        for real, padded in windows
    ]
    return np.stack(means, -1).reshape(x.shape[:2] + shape)


def max_pool(x, kernel, stride=None, padding=0, dilation=1, ceil_mode=False, return_indices=False):
    shape, windows = _pool_windows(x.shape[2:], kernel, stride or kernel, padding, dilation, ceil_mode)
    flat = x.reshape(*x.shape[:2], -1)
    places = [np.ravel_multi_index(np.transpose(real), x.shape[2:]) for real, _ in windows]
    indices = np.stack([at[flat[..., at].argmax(-1)] for at in places], -1)
    results = [a.reshape(x.shape[:2] + shape) for a in (np.take_along_axis(flat, indices, -1), indices)]
    return tuple(results) if return_indices else results[0]


def _tent(t):
    return np.maximum(1 - abs(t), 0)


def _cubic(t, a=-0.75):
    t = abs(t)
    return np.where(
        t <= 1, ((a + 2) * t - (a + 3)) * t * t + 1, np.where(t < 2, a * (((t - 5) * t + 8) * t - 4), 0)
    )


def interpolate(x, size, mode, align_corners=False, scale=None, antialias=False):
    for axis, new in enumerate(size, 2):
        old = x.shape[axis]
        step = 1 / scale if scale else old / new
        weights = np.zeros((old, new))
        for i in range(new):
            at = i * (old - 1) / max(new - 1, 1) if align_corners else (i + 0.5) * step - 0.5
            if mode.startswith("nearest"):
                weights[min(int((i + 0.5 * (mode != "nearest")) * step), old - 1), i] = 1
            elif mode == "area":
                weights[i * old // new : math.ceil((i + 1) * old / new), i] = 1
            elif antialias:
                distances = (np.arange(old) - at) / max(step, 1)
                weights[:, i] = _cubic(distances, -0.5) if mode == "bicubic" else _tent(distances)
            else:
                for tap in range(math.floor(at) - 1, math.floor(at) + 3):
                    weights[np.clip(tap, 0, old - 1), i] += (_cubic if mode == "bicubic" else _tent)(tap - at)
        x = np.moveaxis(np.moveaxis(x, axis, -1) @ (weights / weights.sum(0)), -1, axis)
    return x


def grid_sample(x, grid, mode="bilinear", padding_mode="zeros", align_corners=False):
    def inside(at, n):
        if padding_mode == "reflection":
            low, span = (0, n - 1) if align_corners else (-0.5, n)
            at = low + span - abs((at - low) % (2 * span) - span)
        return at if padding_mode == "zeros" else min(max(at, 0), n - 1)

    def taps(value, n):
        at = (value + 1) / 2 * (n - 1) if align_corners else ((value + 1) * n - 1) / 2
        at = at if mode == "bicubic" else inside(at, n)
        if mode == "nearest":
            return [(round(at), 1)]
        kernel = _cubic if mode == "bicubic" else _tent
        return [(int(inside(t, n)), kernel(t - at)) for t in range(math.floor(at) - 1, math.floor(at) + 3)]

    y = np.zeros(x.shape[:2] + grid.shape[1:-1])
    for item, *at in np.ndindex(grid.shape[:-1]):
        for corner in itertools.product(*map(taps, grid[item, *at][::-1], x.shape[2:])):
            place = [tap for tap, _ in corner]
            if all(0 <= tap < n for tap, n in zip(place, x.shape[2:], strict=True)):
                y[item, :, *at] += x[item, :, *place] * math.prod(weight for _, weight in corner)
    return y


def normalize(x, axes, eps=1e-5):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + eps)


def group_norm(x, groups, eps=1e-5):
    return normalize(x.reshape(len(x), groups, -1), 2, eps).reshape(x.shape)


def local_response_norm(x, size, alpha, beta, k):
    sums = [(x[:, max(c - size // 2, 0) : c + (size + 1) // 2] ** 2).sum(1) for c in range(x.shape[1])]
    return x / (k + alpha / size * np.stack(sums, 1)) ** beta


def pixel_shuffle(x, r):
    y = np.zeros((*x.shape[:-3], x.shape[-3] // r**2, x.shape[-2] * r, x.shape[-1] * r), x.dtype)
    for i, j in np.ndindex(r, r):
        y[..., i::r, j::r] = x[..., i * r + j :: r * r, :, :]
    return y


def pixel_unshuffle(x, r):
    planes = [x[..., c, i::r, j::r] for c in range(x.shape[-3]) for i, j in np.ndindex(r, r)]
    return np.stack(planes, -3)


def scatter(x, dim, index, src, combine=lambda old, new: new):
    y = x.copy()
    for at in np.ndindex(index.shape):
        place = (*at[:dim], index[at], *at[dim + 1 :])
        y[place] = combine(y[place], src[at] if np.ndim(src) else src)
    return y


def assigned(x, key, value):
    y = x.copy()
    y[key] = value
    return y


def topk(x, k, axis, largest=True):
    indices = np.take(np.argsort(-x if largest else x, axis, kind="stable"), range(k), axis)
    return np.take_along_axis(x, indices, axis), indices


def nms(boxes, scores, iou_threshold, score_threshold=-np.inf):
    def iou(a, b):
        overlap = np.prod(np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0))
        return overlap / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - overlap)

    kept = []
    for i in np.argsort(-scores):
        if scores[i] > score_threshold and all(iou(boxes[i], boxes[j]) <= iou_threshold for j in kept):
            kept.append(i)
    return np.array(kept, np.int64)


def stft(x, n_fft, hop, window, pad_mode=None, onesided=True):
    if pad_mode:
        x = np.pad(x, [(0, 0)] * (x.ndim - 1) + [(n_fft // 2, n_fft // 2)], pad_mode)
    window = np.pad(window, ((n_fft - len(window)) // 2, (n_fft - len(window) + 1) // 2))
    transform = np.fft.rfft if onesided else np.fft.fft
    spectra = np.stack(
        [transform(x[..., t : t + n_fft] * window) for t in range(0, x.shape[-1] - n_fft + 1, hop)], -1
    )
    return np.stack([spectra.real, spectra.imag], -1)
