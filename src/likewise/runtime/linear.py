"""Frozen linear layers, on the quickest matrix multiply at hand."""

from contextlib import suppress

import torch
from torch import Tensor, nn

from likewise.runtime.hardware import has_bfloat16

# What a private operator of torch raises when it is gone, takes other arguments, or cannot run.
OPERATOR_FAULTS = (AttributeError, TypeError, ValueError, RuntimeError)


class Linear(nn.Module):
    """With an optional GELU.

    On x86 it calls oneDNN with weights laid out once. Torch's default for float32 is MKL, half as fast on AMD.
    Those operators are private, so plain torch takes over if they are missing, fail or give other results.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None, *, gelu: bool = False) -> None:
        super().__init__()
        self.gelu, self.bias = gelu, None if bias is None else bias.detach()
        self.weight = weight.detach()
        if weight.device.type == "cpu" and _has_onednn(weight.dtype):
            with suppress(*OPERATOR_FAULTS):
                self.weight = _pack(self.weight) if _onednn_agrees(weight.dtype, gelu) else self.weight

    def forward(self, x: Tensor) -> Tensor:
        if self.weight.is_mkldnn:
            try:
                return _onednn_linear(x, self.weight, self.bias, self.gelu)
            except OPERATOR_FAULTS:
                self.weight = self.weight.to_dense()
        return _plain_linear(x, self.weight, self.bias, self.gelu)


def _pack(weight: Tensor) -> Tensor:
    return torch.ops.mkldnn._reorder_linear_weight(weight, 512)


def _onednn_linear(x: Tensor, packed: Tensor, bias: Tensor | None, gelu: bool) -> Tensor:
    activation, variant = ("gelu", "none") if gelu else ("none", "")
    return torch.ops.mkldnn._linear_pointwise(x, packed, bias, activation, [], variant)


def _plain_linear(x: Tensor, weight: Tensor, bias: Tensor | None, gelu: bool) -> Tensor:
    y = nn.functional.linear(x, weight, bias)
    return nn.functional.gelu(y) if gelu else y


def _onednn_agrees(dtype: torch.dtype, gelu: bool) -> bool:
    x, weight = torch.arange(128.0).sin().to(dtype).view(2, 8, 8)
    ours, plain = _onednn_linear(x, _pack(weight), x[0], gelu), _plain_linear(x, weight, x[0], gelu)
    return torch.allclose(ours, plain, atol=0.1)


def _has_onednn(dtype: torch.dtype) -> bool:
    x86 = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    native = dtype == torch.float32 or has_bfloat16(torch.device("cpu"))
    return x86 and native and torch.backends.mkldnn.is_available()


class Int8Linear(nn.Module):
    """Its first call is exact and calibrates it. Later calls multiply in int8.

    A few input channels are far larger than the rest, so half of each channel's size moves into the weights
    (SmoothQuant, Xiao et al. 2023). Each token then gets its own scale, so no text depends on its batch.
    """

    def __init__(self, weight: Tensor, bias: Tensor, *, gelu: bool = False, bits: int = 8) -> None:
        super().__init__()
        self.weight, self.bias, self.gelu, self.largest = weight, bias, gelu, 127 if bits == 8 else 64

    def forward(self, x: Tensor) -> Tensor:
        y = self._multiply(x) if self.weight.is_mkldnn else self._calibrate(x)
        return torch.ops.aten.gelu_(y) if self.gelu else y

    def _calibrate(self, x: Tensor) -> Tensor:
        exact, peaks = nn.functional.linear(x, self.weight, self.bias), _peaks(x, 0).float()
        self.smoothing = ((_peaks(self.weight, 0) + 1e-6) / (peaks + 0.1 * peaks.mean())).sqrt().to(x.dtype)
        weight = self.weight.float().div_(self.smoothing.float())
        steps = _peaks(weight, 1).clamp_(min=1e-12) / self.largest
        self.weight = torch.ops.onednn.qlinear_prepack(weight.div_(steps).round_().to(torch.int8), None)
        self.steps, self.zeros = steps.ravel(), torch.zeros(len(steps), dtype=torch.long)
        return exact

    def _multiply(self, x: Tensor) -> Tensor:
        x = x * self.smoothing
        steps = _peaks(x, 1).clamp_(min=1e-12).div_(125)  # short of 127, since bfloat16 rounds on the way
        # Shifted by 128: oneDNN's quick kernels want unsigned input.
        whole = x.mul_(1 / steps).round_().to(torch.int8).view(torch.uint8).bitwise_xor_(128)
        y = torch.ops.onednn.qlinear_pointwise(
            whole, 1.0, 128, self.weight, self.steps, self.zeros, None, 1.0, 0, x.dtype, "none", [], ""
        )
        return torch.addcmul(self.bias, y, steps, out=y)


def _peaks(x: Tensor, axis: int) -> Tensor:
    """The largest sizes. Positive floats order as their bits do, and integers compare several times faster."""
    bits = torch.int16 if x.itemsize == 2 else torch.int32
    return x.abs().view(bits).amax(axis, keepdim=True).view(x.dtype)


def speed_up(model: nn.Module) -> None:
    """Swap a model's linear layers for `Linear`. It can no longer be trained or saved."""
    for parent in list(model.modules()):
        for name, child in list(parent.named_children()):
            if type(child) is nn.Linear:
                setattr(parent, name, Linear(child.weight, child.bias))
