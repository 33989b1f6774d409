"""Writes the conformance suite's cases, with PyTorch's values and gradients for each."""

import itertools
import json
import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field

import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from torch import Tensor

from testutil.files import output
from testutil.noise import noise

KEPT = 96  # elements of each result; the Go oracle checks all of them
STRIDE = 7919


@dataclass
class Case:
    op: str
    shapes: list[list[int]]
    args: list[int] = field(default_factory=list)
    scale: float = 1
    offset: float = 0
    whole: bool = False


def windowed(name: str) -> Callable[[list[Tensor], list[int]], Tensor]:
    """A convolution or pooling on channels-last input; args are stride, pad, dilation, size."""

    def apply(x: list[Tensor], args: list[int]) -> Tensor:
        function = getattr(F, f"{name}{x[0].dim() - 2}d")
        y: Tensor = function(x[0].movedim(-1, 1), *x[1:], *args[3:], stride=args[0], padding=args[1], dilation=args[2])
        return y.movedim(1, -1)

    return apply


def unpool(x: list[Tensor], args: list[int]) -> Tensor:
    """Pools, scales each channel by x[1], and adds the values back at their places."""
    image = x[0].movedim(-1, 1)
    y, places = getattr(F, f"max_pool{image.dim() - 2}d")(image, args[3], *args[:3], return_indices=True)
    result = torch.zeros_like(image).flatten(2).scatter_add(2, places.flatten(2), y.flatten(2) * x[1][:, None])
    return result.reshape(image.shape).movedim(1, -1)


def resize(x: Tensor, size: Sequence[int], mode: int) -> Tensor:
    """Mode 0 is nearest, in whole numbers; 1 is linear; 2 is linear with aligned corners."""
    if mode == 0:
        for axis, n in enumerate(size, 1):
            x = x.index_select(axis, torch.arange(n) * x.shape[axis] // n)
        return x
    name = ["linear", "bilinear", "trilinear"][len(size) - 1]
    return F.interpolate(x.movedim(-1, 1), list(size), mode=name, align_corners=mode == 2).movedim(1, -1)


def sample(image: Tensor, positions: Tensor, padding: str) -> Tensor:
    halves = (torch.tensor([image.shape[2], image.shape[1]]) - 1).clamp(min=1) / 2
    return F.grid_sample(image.movedim(-1, 1), positions / halves - 1, padding_mode=padding, align_corners=True).movedim(1, -1)


def correlate(x: list[Tensor], args: list[int]) -> Tensor:
    """Samples the second image anew for each offset; args are left, right, up, down."""
    left, right, up, down = args
    positions = torch.stack(torch.meshgrid(torch.arange(x[0].shape[2]), torch.arange(x[0].shape[1]), indexing="xy"), -1)
    shift = F.pad(x[2].detach(), [0, 2 - x[2].shape[-1]]) if len(x) > 2 else x[0].new_zeros(len(x[0]), 1, 1, 2)
    offsets = [torch.tensor([dx, dy]) for dy in range(up, down + 1) for dx in range(left, right + 1)]
    return torch.stack([(x[0] * sample(x[1], positions + shift + offset, "zeros")).sum(-1) for offset in offsets], -1)


def batch_norm(x: list[Tensor], args: list[int]) -> Tensor:
    rows = x[0].reshape(-1, x[0].shape[-1])
    y = F.batch_norm(rows, None, None, x[1], x[2], training=True, eps=1e-5).reshape(x[0].shape)
    return [y, rows.mean(0).detach(), rows.var(0, correction=0).detach()][args[0]]


def avg_pool(x: Tensor, args: list[int], count_padding: bool) -> Tensor:
    y: Tensor = getattr(F, f"avg_pool{x.dim() - 2}d")(x.movedim(-1, 1), args[3], args[0], args[1], count_include_pad=count_padding)
    return y.movedim(1, -1)


def attention(*arrays: Tensor, mask: Tensor | None = None) -> Tensor:
    """Each array is [batch, tokens..., heads, width]."""
    q, k, v = (t.flatten(1, -3).transpose(1, 2) for t in arrays)
    return F.scaled_dot_product_attention(q, k, v, mask, scale=0.25).transpose(1, 2)


def clamped(indices: Tensor, rows: int) -> Tensor:
    return indices.clamp(0, rows - 1).long()


def scatter_add(x: list[Tensor], args: list[int]) -> Tensor:
    return x[0].new_zeros(args[0], *x[0].shape[x[1].dim() :]).index_put((clamped(x[1], args[0]),), x[0], accumulate=True)


def pad(x: list[Tensor], args: list[int]) -> Tensor:
    return F.pad(x[0].movedim(args[0], -1), args[1:]).movedim(-1, args[0])


def bincount(x: list[Tensor], args: list[int]) -> Tensor:
    return torch.bincount(x[0][(x[0] >= 0) & (x[0] < args[0])].long(), minlength=args[0])


def on_image(name: str, x: Tensor, /, *args: object, **options: object) -> Tensor:
    """Calls a function on channels-last input. A # in its name stands for the number of spatial axes."""
    y: Tensor = getattr(F, name.replace("#", str(x.dim() - 2)))(x.movedim(-1, 1), *args, **options)
    return y.movedim(1, -1)


def by_axis(x: Tensor, args: list[int], names: str) -> dict[str, list[int]]:
    """Reads, for each name, a value for every spatial axis."""
    n = x.dim() - 2
    return {name: args[i * n : (i + 1) * n] for i, name in enumerate(names.split())}


def avg_pool_nd(x: list[Tensor], args: list[int]) -> Tensor:
    window = by_axis(x[0], args[2:], "stride padding dilation kernel_size")
    del window["dilation"]
    return on_image("avg_pool#d", x[0], count_include_pad=args[0] == 1, ceil_mode=args[1] == 1, **window)


def interpolate(x: Tensor, mode: int, **size: object) -> Tensor:
    """The modes are those of graph.Interpolation."""
    linear = ["linear", "bilinear", "trilinear"][x.dim() - 3]
    name = ["nearest", linear, linear, "nearest-exact", "bicubic", "bicubic", "area", linear, "bicubic"][mode]
    if name.startswith("nearest"):  # which pixel it takes depends on the type
        pixels = torch.arange(math.prod(x.shape[1:-1]), dtype=torch.float32).reshape(1, *x.shape[1:-1], 1)
        return x.flatten(1, -2)[:, on_image("interpolate", pixels, mode=name, **size)[0, ..., 0].long()]
    return on_image("interpolate", x, mode=name, align_corners=mode in (2, 5) or None, antialias=mode >= 7, **size)


def grid_sample(x: list[Tensor], args: list[int]) -> Tensor:
    mode = {0: "nearest", 1: "bilinear", 4: "bicubic"}[args[0]]
    return on_image("grid_sample", x[0], x[1], mode, ["zeros", "border", "reflection"][args[1]], args[2] == 1)


def pad_with(x: Tensor, args: list[int], mode: str, value: int | None = None) -> Tensor:
    rows = x.movedim(args[0], -1)
    return F.pad(rows.flatten(0, -2), args[1:3], mode, value).reshape(*rows.shape[:-1], -1).movedim(-1, args[0])


PLAIN: dict[str, Callable[..., Tensor]] = {
    "max": torch.maximum,
    "min": torch.minimum,
    "equal": torch.eq,
    **{name: getattr(torch, name) for name in "neg abs exp log sqrt relu sigmoid floor sin cos add sub mul div less matmul".split()},
    **{name: getattr(F, name) for name in "elu softplus silu gelu linear tanh hardsigmoid hardswish mish".split()},
}

OTHERS: dict[str, Callable[[list[Tensor], list[int]], Tensor]] = {
    "muladd": lambda x, _: x[0] * x[1] + x[2],
    "where": lambda x, _: torch.where(x[0] > 0, x[1], x[2]),
    "stop_gradient": lambda x, _: x[0] * x[0].detach(),
    "all_reduce": lambda x, _: x[0],
    "argmax": lambda x, _: x[0].argmax(-1),
    "softmax": lambda x, _: x[0].softmax(-1),
    "log_softmax": lambda x, _: x[0].log_softmax(-1),
    "sum": lambda x, a: x[0].sum(a or None),
    "mean": lambda x, a: x[0].mean(a or None),
    "reduce_max": lambda x, a: x[0].amax(a),
    "reshape": lambda x, a: x[0].reshape(a),
    "broadcast": lambda x, a: x[0].broadcast_to(a),
    "permute": lambda x, a: x[0].permute(a),
    "slice": lambda x, a: x[0].narrow(a[0], a[1], a[2] - a[1]),
    "pad": pad,
    "concat": lambda x, a: torch.cat(x, a[0]),
    "bincount": bincount,
    "conv": windowed("conv"),
    "conv_transpose": windowed("conv_transpose"),
    "max_pool": windowed("max_pool"),
    "unpool": unpool,
    "resize": lambda x, a: resize(x[0], x[1].shape[1:-1], a[0]),
    "upsample": lambda x, a: resize(x[0], [n * a[1] for n in x[0].shape[1:-1]], a[0]),
    "correlate": correlate,
    "sample": lambda x, _: sample(x[0], x[1], "border"),
    "batch_norm": batch_norm,
    "group_norm": lambda x, a: F.group_norm(x[0].movedim(-1, 1), a[0], x[1], x[2]).movedim(1, -1),
    "layer_norm": lambda x, _: F.layer_norm(x[0], x[1].shape, x[1], x[2]),
    "argmin": lambda x, _: x[0].argmin(-1),
    "reduce_min": lambda x, a: x[0].amin(a),
    "flip": lambda x, a: x[0].flip(a),
    "iota": lambda x, a: (x[0].movedim(a[0], -1) * torch.arange(x[0].shape[a[0]])).movedim(-1, a[0]),
    "reflect": lambda x, a: F.pad(x[0].movedim(-1, 1), a * 2 * (x[0].dim() - 2), "reflect").movedim(1, -1),
    "avg_pool": lambda x, a: avg_pool(x[0], a, True),
    "avg_inside": lambda x, a: avg_pool(x[0], a, False),
    "gather": lambda x, _: x[0][clamped(x[1], len(x[0]))],
    "scatter_add": scatter_add,
    "matmul_views": lambda x, _: x[0].permute(1, 2, 0) @ x[1].permute(2, 1, 0),
    "attention": lambda x, _: attention(*x),
    "self_attention": lambda x, _: attention(*x[0].chunk(3, -2)),
    "gelu_tanh": lambda x, _: F.gelu(x[0], approximate="tanh"),
    "leaky_relu": lambda x, _: F.leaky_relu(x[0], 0.125),
    "prelu": lambda x, _: on_image("prelu", *x),
    "hardtanh": lambda x, a: F.hardtanh(x[0], a[0], a[1]),
    "slice_step": lambda x, a: x[0].index_select(a[0], torch.arange(a[1], a[2], a[3])),
    "pad_with": lambda x, a: pad_with(x[0], a, ["constant", "replicate", "reflect", "circular"][a[3]]),
    "pad_constant": lambda x, a: pad_with(x[0], a, "constant", a[3]),
    "instance_norm": lambda x, _: on_image("instance_norm", x[0], None, None, *x[1:]),
    "conv_nd": lambda x, a: on_image("conv#d", *x, groups=a[0], **by_axis(x[0], a[1:], "stride padding dilation")),
    "conv_transpose_nd": lambda x, a: on_image("conv_transpose#d", *x, groups=a[0], **by_axis(x[0], a[1:], "stride padding dilation output_padding")),
    "max_pool_nd": lambda x, a: on_image("max_pool#d", x[0], ceil_mode=a[0] == 1, **by_axis(x[0], a[1:], "stride padding dilation kernel_size")),
    "avg_pool_nd": avg_pool_nd,
    "adaptive_avg_pool": lambda x, a: on_image("adaptive_avg_pool#d", x[0], a),
    "adaptive_max_pool": lambda x, a: on_image("adaptive_max_pool#d", x[0], a),
    "resize_to": lambda x, a: interpolate(x[0], a[0], size=a[1:]),
    "resize_by": lambda x, a: interpolate(x[0], a[0], scale_factor=[percent / 100 for percent in a[1:]]),
    "grid_sample": grid_sample,
    "attention_bias": lambda x, _: attention(*x[:3], mask=x[3]),
    "attention_mask": lambda x, _: attention(*x[:3], mask=x[3] >= 0),
}


def elementwise_cases() -> list[Case]:
    odd = [3, 37, 19]
    cases = [Case(op, [odd], scale=4) for op in ["neg", "abs", "exp", "relu", "sigmoid", "stop_gradient", "all_reduce"]]
    cases += [Case(op, [odd], offset=1.25) for op in ["log", "sqrt"]]
    cases += [Case(op, [odd], scale=2, whole=True) for op in ["abs", "relu", "elu", "softplus"]]
    cases += [Case(op, [odd], scale=scale) for op in ["floor", "sin", "cos", "elu", "softplus", "silu", "gelu"] for scale in [4, 128]]
    cases += [Case("softplus", [odd], offset=-20)]
    cases += [Case("sigmoid", [odd], scale=128)]
    for shapes in [[odd, odd], [odd, [19]], [[3, 1, 19], [37, 1]], [[], [1100]]]:
        cases += [Case(op, shapes) for op in ["add", "sub", "mul", "max", "min", "less"]]
        cases += [Case("div", shapes, offset=2)]
    cases += [Case(op, [odd, odd], scale=2, whole=True) for op in ["max", "min", "less", "equal"]]
    for shapes in [[odd, odd, odd], [[37, 1], odd, [19]]]:
        cases += [Case("muladd", shapes), Case("where", shapes)]
    return cases


def reduction_cases() -> list[Case]:
    cases = []
    for axes in [[], [0], [1], [2], [0, 1], [0, 2]]:
        for shape in [[5, 41, 13], [35, 3, 1031]]:
            cases += [Case("sum", [shape], axes, offset=0.5), Case("reduce_max", [shape], axes, scale=4, whole=shape[0] == 35)]
    cases += [Case("mean", [[2, 99, 101, 5]], [1, 2], offset=0.5), Case("bincount", [[9, 131]], [5], scale=8, whole=True)]
    for width in [2, 12, 33, 1500]:
        cases += [Case(op, [[3, 7, width]], scale=8) for op in ["softmax", "log_softmax"]]
        cases += [Case("argmax", [[3, 7, width]], scale=2, whole=True)]
    cases += [Case("log_softmax", [[50, 9]], scale=512)]
    for shape, offset in [([2, 9, 7, 1], 0), ([3, 33, 31, 19], 0), ([2, 3, 5, 4, 70], 0), ([4, 40, 40, 8], 16), ([6, 3], 0)]:
        cases += [Case("batch_norm", [shape, shape[-1:], shape[-1:]], [result], offset=offset) for result in range(3)]
    for shape, groups, offset in [([2, 9, 7, 12], 4, 0), ([3, 33, 35, 7], 1, 16), ([2, 3, 5, 4, 70], 70, 0), ([2, 1, 1, 8], 2, 0), ([6, 15], 3, 0)]:
        cases += [Case("group_norm", [shape, shape[-1:], shape[-1:]], [groups], offset=offset)]
    for shape, offset in [([2, 9, 7, 48], 0), ([3, 5, 1031], 16), ([1, 5], 0)]:
        cases += [Case("layer_norm", [shape, shape[-1:], shape[-1:]], offset=offset)]
    cases += [Case("argmin", [[3, 7, 33]], scale=2, whole=True), Case("reduce_min", [[5, 41, 13]], [1], scale=8, whole=True)]
    return cases


def layout_cases() -> list[Case]:
    shape = [3, 5, 7, 11]
    cases = [Case("reshape", [shape], [15, -1]), Case("broadcast", [[5, 1, 11]], shape), Case("broadcast", [[]], [4, 300])]
    cases += [Case("permute", [shape], axes) for axes in [[0, 3, 1, 2], [3, 2, 1, 0], [1, 0, 2, 3]]]
    for axis in range(4):
        other = [n + (i == axis) for i, n in enumerate(shape)]
        cases += [Case("slice", [shape], [axis, 1, 3]), Case("pad", [shape], [axis, 2, 1]), Case("concat", [shape, other, shape], [axis])]
    cases += [Case("flip", [shape], axes) for axes in [[0], [-1], [2, 1]]] + [Case("iota", [shape], [axis]) for axis in [1, -1]]
    for image, pixels in [([2, 9, 11, 3], 1), ([1, 4, 70, 33], 3), ([2, 2, 4, 3, 5], 1), ([2, 17, 4], 2)]:
        cases += [Case("reflect", [image], [pixels])]
    for table, indices in [([7, 3, 50], [4, 90]), ([5], [11]), ([9, 2], [])]:
        cases += [Case("gather", [table, indices], scale=6, offset=3)]
        cases += [Case("scatter_add", [indices + table[1:], indices], table[:1], scale=6, offset=3)]
    return cases


def window_cases() -> list[Case]:
    convolutions = [  # input, output channels, size, stride, pad, dilation
        ([2, 13, 11, 1], 16, 3, 1, 1, 1),
        ([2, 13, 11, 3], 7, 3, 1, 1, 1),
        ([2, 16, 16, 32], 32, 3, 1, 1, 1),
        ([3, 21, 35, 9], 11, 3, 1, 1, 1),
        ([1, 7, 9, 70], 83, 3, 1, 1, 1),
        ([2, 1, 2, 16], 24, 3, 1, 1, 1),
        ([1, 5, 4, 1030], 8, 3, 1, 0, 1),
        ([2, 23, 19, 16], 2, 1, 1, 0, 1),
        ([2, 9, 9, 19], 67, 1, 2, 0, 1),
        ([1, 12, 10, 67], 13, 5, 1, 2, 1),
        ([2, 17, 14, 3], 20, 7, 2, 3, 1),
        ([2, 12, 13, 10], 12, 3, 1, 2, 2),
        ([2, 6, 7, 24], 13, 2, 2, 0, 1),
        ([2, 9, 8, 5], 6, 4, 2, 1, 1),
        ([2, 29, 6], 9, 3, 2, 1, 1),
        ([1, 5, 7, 6, 9], 10, 3, 1, 1, 1),
        ([2, 4, 5, 3, 5], 3, 2, 2, 0, 1),
    ]
    cases = []
    for i, (shape, out, size, *args) in enumerate(convolutions):
        kernel, bias = [size] * (len(shape) - 2), [[out]] * (i % 2)
        cases += [Case("conv", [shape, [out, shape[-1], *kernel], *bias], args)]
        cases += [Case("conv_transpose", [shape, [shape[-1], out, *kernel], *bias], args)]
    for shape in [[2, 9, 11, 5], [1, 6, 70, 33], [2, 5, 4, 7, 3], [2, 17, 4]]:
        for args in [[2, 0, 1, 2], [2, 1, 1, 3], [3, 0, 2, 2]]:
            cases += [Case("max_pool", [shape], args), Case("max_pool", [shape], args, scale=2, whole=True)]
            cases += [Case("unpool", [shape, shape[-1:]], args)]
        cases += [Case(op, [shape], args) for op in ["avg_pool", "avg_inside"] for args in [[1, 1, 1, 3], [3, 1, 1, 2]]]
    return cases


def resize_cases() -> list[Case]:
    sizes = [([2, 5, 7, 19], [13, 9]), ([1, 26, 14, 2], [22, 46]), ([2, 17, 9, 3], [4, 1]), ([3, 1, 70], [5]), ([1, 3, 4, 5, 2], [7, 4, 3])]
    cases = []
    for mode in range(3):
        cases += [Case("resize", [shape, [1, *size, 1]], [mode]) for shape, size in sizes]
        cases += [Case("upsample", [shape], [mode, factor]) for shape, factor in [([2, 9, 11, 37], 2), ([1, 2, 3, 2, 5], 4), ([2, 7, 1], 3)]]
    return cases


def match_cases() -> list[Case]:
    reaches = [
        ([2, 19, 11, 19], [-2, 2, -1, 1]),
        ([1, 5, 23, 32], [-8, 0, 0, 0]),
        ([2, 3, 4, 3], [-4, 4, -3, 3]),
        ([1, 9, 2, 70], [0, 0, 1, 3]),
        ([1, 4, 5, 1], [0, 0, 0, 0]),
    ]
    cases = []
    for shape, reach in reaches:
        cases += [Case("correlate", [shape, shape, *shift], reach, scale=4) for shift in [[], [[*shape[:3], 1]], [[*shape[:3], 2]]]]
    cases += [Case("correlate", [[1, 6, 7, 5], [1, 6, 7, 5], [1, 6, 7, 2]], [-1, 1, -1, 1], scale=3, whole=True)]
    for shape, size in [([2, 7, 9, 3], [47, 45]), ([1, 9, 6, 37], [5, 3]), ([2, 1, 8, 2], [3, 4]), ([1, 8, 1, 1], [4, 3])]:
        cases += [Case("sample", [shape, [shape[0], *size, 2]], scale=5, offset=4)]
    return cases


def product_cases() -> list[Case]:
    pairs = [[[5, 3], [3, 1]], [[2, 3, 19, 7], [7, 70]], [[2, 1, 13, 300], [3, 300, 17]], [[4, 9], [2, 9, 9]], [[2, 4500, 3], [2, 3, 3]]]
    cases = [Case("matmul", shapes) for shapes in pairs] + [Case("matmul_views", [[21, 2, 11], [13, 21, 2]])]
    for shape, out in [([2, 9, 33], 131), ([3, 15, 14, 9], 5), ([1, 530], 20)]:
        cases += [Case("linear", [shape, [out, shape[-1]], *bias]) for bias in [[], [[out]]]]
    for queries, keys, heads, width, out, scale in [([70], [200], 2, 16, 16, 1), ([3, 5], [97], 1, 5, 19, 6), ([1], [2, 1], 3, 100, 3, 1)]:
        cases += [Case("attention", [[2, *queries, heads, width], [2, *keys, heads, width], [2, *keys, heads, out]], scale=scale)]
    return [*cases, Case("self_attention", [[2, 4, 5, 6, 8]], scale=2)]


def activation_cases() -> list[Case]:
    shape = [3, 7, 19]
    cases = [Case(op, [shape], scale=scale) for op in ["tanh", "hardsigmoid", "hardswish", "mish", "gelu_tanh"] for scale in [4, 128]]
    cases += [Case("tanh", [shape], scale=scale) for scale in [2**-12, 0.5]]
    cases += [Case(op, [shape], scale=4, whole=True) for op in ["hardsigmoid", "hardswish", "leaky_relu"]]
    cases += [Case("hardtanh", [shape], ends, scale=8, whole=whole) for ends in [[0, 6], [-1, 2]] for whole in [False, True]]
    cases += [Case("leaky_relu", [shape]), Case("prelu", [shape, [1]]), Case("prelu", [shape, [19]])]
    return [*cases, Case("instance_norm", [[2, 3, 5, 4, 7]]), Case("instance_norm", [shape, [19], [19]])]


def grouped_cases() -> list[Case]:
    convolutions = [  # input, output channels, groups, size, stride, pad, dilation
        ([2, 9, 16, 32], 32, 32, [3, 3], [1, 1], [1, 1], [1, 1]),
        ([1, 11, 13, 83], 83, 83, [5, 5], [2, 2], [2, 2], [1, 1]),
        ([2, 6, 9, 19], 19, 19, [7, 7], [1, 1], [3, 3], [1, 1]),
        ([1, 8, 9, 5], 5, 5, [3, 3], [1, 1], [6, 12], [6, 12]),
        ([1, 4, 5, 6, 18], 18, 18, [3, 3, 3], [1, 2, 1], [1, 1, 1], [1, 1, 1]),
        ([2, 7, 6, 5], 15, 5, [3, 3], [2, 2], [1, 1], [1, 1]),
        ([2, 7, 9, 48], 48, 12, [3, 3], [1, 1], [1, 1], [1, 1]),
        ([1, 7, 9, 34], 42, 2, [3, 1], [2, 1], [1, 0], [1, 1]),
        ([1, 3, 4, 5, 6], 4, 2, [1, 3, 2], [1, 2, 3], [0, 1, 0], [1, 1, 2]),
        ([2, 9, 8, 9], 10, 1, [1, 5], [1, 1], [0, 2], [1, 1]),
        ([1, 3, 7, 6, 9], 10, 1, [1, 3, 3], [1, 1, 1], [0, 1, 0], [1, 1, 1]),
    ]
    cases = []
    for i, (shape, out, groups, size, stride, pad, dilation) in enumerate(convolutions):
        bias, args = [[out]] * (i % 2), [groups, *stride, *pad, *dilation]
        cases += [Case("conv_nd", [shape, [out, shape[-1] // groups, *size], *bias], args)]
        cases += [Case("conv_transpose_nd", [shape, [shape[-1], out // groups, *size], *bias], args + [n - 1 for n in stride])]
    return cases


def pool_cases() -> list[Case]:
    pools = [  # input, then stride, pad, dilation and size
        ([2, 8, 11, 5], [2, 3, 1, 1, 1, 1, 3, 2]),
        ([1, 6, 2, 17], [2, 2, 0, 0, 1, 1, 3, 3]),
        ([1, 3, 7, 6, 3], [1, 2, 4, 0, 0, 1, 1, 1, 1, 1, 2, 3]),
    ]
    cases = [Case("max_pool_nd", [[2, 10, 4]], [1, 3, 1, 2, 2]), Case("max_pool_nd", [pools[2][0]], [0, *pools[2][1]])]
    for shape, args in pools:
        cases += [Case("max_pool_nd", [shape], [1, *args]), *(Case("avg_pool_nd", [shape], [counted, 1, *args]) for counted in range(2))]
    for shape, size in [([2, 9, 7, 5], [1, 1]), ([2, 11, 4, 17], [3, 6]), ([1, 4, 7, 6, 3], [2, 3, 1]), ([2, 13, 3], [5])]:
        cases += [Case(op, [shape], size) for op in ["adaptive_avg_pool", "adaptive_max_pool"]]
    return [*cases, Case("adaptive_max_pool", [[2, 11, 7, 3]], [3, 2], scale=2, whole=True)]


def interpolation_cases() -> list[Case]:
    cases = [Case("resize_to", [[1, 3, 4, 5, 2]], [mode, 7, 4, 3]) for mode in [0, 3]]
    for mode in range(9):
        cases += [Case("resize_to", [shape], [mode, *size]) for shape, size in [([1, 26, 14, 2], [22, 46]), ([2, 17, 2, 3], [4, 3])]]
        cases += [Case("resize_by", [[2, 7, 9, 3]], [mode, *percents]) for percents in [[200, 400], [170, 40]]]
    # A factor that leaves a size as it was. With antialiasing, PyTorch's gradient does not match its own result there.
    cases += [Case("resize_by", [[2, 7, 9, 3]], [mode, 105, 150]) for mode in range(7)]
    for padding, aligned in itertools.product(range(3), range(2)):
        cases += [Case("grid_sample", [[2, 5, 7, 3], [2, 6, 5, 2]], [mode, padding, aligned], scale=2 + 2 * (padding == 2)) for mode in [0, 1, 4]]
        cases += [Case("grid_sample", [[2, 3, 4, 5, 2], [2, 3, 2, 5, 3]], [1, padding, aligned], scale=1.5)]
    cases += [Case("grid_sample", [[1, 2, 2, 2], [1, 9, 9, 2]], [1, 0, 1], scale=3, whole=True)]
    return [*cases, Case("grid_sample", [[1, 2, 4, 2], [1, 5, 5, 2]], [0, 0, 1], scale=2, whole=True)]


def indexing_cases() -> list[Case]:
    shape = [3, 5, 7, 11]
    cases = [Case("slice_step", [shape], args) for args in [[1, 0, 5, 2], [2, 1, 7, 3], [-1, 2, 9, 4]]]
    cases += [Case("pad_with", [shape], [*args, mode]) for mode in range(4) for args in [[1, 4, 1], [-1, 0, 3]]]
    cases += [Case("pad_constant", [shape], [2, 1, 2, -3]), Case("permute", [[2, 3, 2, 4, 3, 2, 5, 3]], [0, 1, 3, 5, 2, 4, 6, 7])]
    tokens = [[2, 3, 4, 3, 8], [2, 5, 3, 8], [2, 5, 3, 6]]
    cases += [Case("attention_bias", [*tokens, bias], scale=2) for bias in [[2, 3, 12, 5], [3, 12, 5], [2, 1, 1, 5]]]
    return [*cases, Case("attention_mask", [*tokens, [2, 3, 12, 5]], offset=-0.25)]


def results(case: Case) -> list[Tensor]:
    """The value in float64, then each input's gradient for a random weighting of it."""
    x = [noise(i, shape) * case.scale + case.offset for i, shape in enumerate(case.shapes)]
    x = [(t.round() if case.whole else t).double().requires_grad_() for t in x]
    y = (PLAIN[case.op](*x) if case.op in PLAIN else OTHERS[case.op](x, case.args)).double()
    loss = (y * noise(len(x), y.shape)).sum() + 0 * sum(t.sum() for t in x)
    return [y.detach(), *torch.autograd.grad(loss, x)]


def main() -> None:
    cases = elementwise_cases() + reduction_cases() + layout_cases() + window_cases() + resize_cases() + match_cases() + product_cases()
    cases += activation_cases() + grouped_cases() + pool_cases() + interpolation_cases() + indexing_cases()
    tensors = {}
    for number, case in enumerate(cases):
        for i, result in enumerate(results(case)):
            kept = torch.arange(min(KEPT, result.numel())) * STRIDE % result.numel()
            tensors[f"{number}/{i}"] = result.flatten()[kept].float()
    metadata = {"cases": json.dumps([asdict(case) for case in cases], separators=(",", ":"))}
    save_file(tensors, output("internal/engine/conformance/testdata/operations.safetensors"), metadata)


if __name__ == "__main__":
    main()
