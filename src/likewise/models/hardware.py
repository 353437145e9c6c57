"""The device, the number type, and the quickest matrix multiply for them."""

import os
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from likewise.errors import InputError, listing

NUMBER_TYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16}


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype

    @property
    def on_cpu(self) -> bool:
        return self.device.type == "cpu"

    @property
    def block_tokens(self) -> int:
        """Tokens per forward pass: on a CPU, enough to keep the multiply busy and few enough to stay in its cache."""
        return 512 if self.on_cpu else 4096


def find_hardware(device: str | None = None) -> Hardware:
    """The named device, or the best one, with bfloat16 where it is native. LIKEWISE_DTYPE overrides the type."""
    try:
        place = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
        torch.ones(1, device=place).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"Cannot use the device {device!r}: {str(error).splitlines()[0]} Try --device cpu.") from error
    name = os.environ.get("LIKEWISE_DTYPE") or ("bfloat16" if _has_bfloat16(place) else "float32")
    if name not in NUMBER_TYPES:
        raise InputError(f"LIKEWISE_DTYPE is {name!r}. Set it to one of {listing(NUMBER_TYPES)}, or unset it.")
    return Hardware(place, NUMBER_TYPES[name])


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    # Elsewhere torch emulates bfloat16, several times slower than float32.
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


class Linear(nn.Module):
    """A frozen linear layer, with an optional GELU.

    On x86 it calls oneDNN with weights laid out once. Torch's default for float32 is MKL, half as fast on AMD.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None, *, gelu: bool = False) -> None:
        super().__init__()
        self.gelu, self.bias = gelu, None if bias is None else bias.detach()
        self.packed = weight.device.type == "cpu" and _has_onednn(weight.dtype)
        weight = weight.detach()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(weight, 512) if self.packed else weight

    def forward(self, x: Tensor) -> Tensor:
        if self.packed:
            activation, variant = ("gelu", "none") if self.gelu else ("none", "")
            return torch.ops.mkldnn._linear_pointwise(x, self.weight, self.bias, activation, [], variant)
        y = nn.functional.linear(x, self.weight, self.bias)
        return nn.functional.gelu(y) if self.gelu else y


def _has_onednn(dtype: torch.dtype) -> bool:
    x86 = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    native = dtype == torch.float32 or _has_bfloat16(torch.device("cpu"))
    return x86 and native and torch.backends.mkldnn.is_available()


def speed_up(model: nn.Module) -> None:
    """Swap a model's linear layers for `Linear`. It can no longer be trained or saved."""
    for parent in list(model.modules()):
        for name, child in list(parent.named_children()):
            if type(child) is nn.Linear:
                setattr(parent, name, Linear(child.weight, child.bias))
