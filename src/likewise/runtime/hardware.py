"""The device, its number type, and batches that fit it."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from likewise.errors import InputError, WorkError, listing
from likewise.remarks import remark

NUMBER_TYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16}
BLOCK_TOKENS = 512  # enough to keep a core's multiply busy, and few enough to stay in its cache
LARGEST_SCALE, SMALLEST_SCALE = 64, 1 / 16
MOST_THREADS = 8  # not tuned: more would wait for each other in Python
MPS_SCALE = 8  # not tuned: Apple's GPU shares the machine's memory, so its batches are modest
OUT_OF_MEMORY = "The GPU's memory is too small for this model. Free some, choose a smaller model, or add --device cpu."

Done = TypeVar("Done")


@dataclass(unsafe_hash=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype
    weight_bits: int = 0  # of the encoder's weights, where it may multiply in int8
    scale: float = field(default=1, compare=False)  # of every batch; it halves when memory runs out
    asked: str | None = field(default=None, compare=False)  # the device that the user named

    def __reduce__(self) -> tuple[Any, ...]:
        """Another machine finds its own."""
        return find_hardware, (self.asked,)

    @property
    def on_cpu(self) -> bool:
        return self.device.type == "cpu"

    @property
    def block_tokens(self) -> int:
        """Tokens per forward pass."""
        return int(BLOCK_TOKENS * self.scale)

    def quick_attention(self) -> AbstractContextManager[Any]:
        """Leave out cuDNN's attention, which is slow where shapes vary: on an H100, encoding took 4 times as long."""
        others = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
        return sdpa_kernel(others) if self.device.type == "cuda" else nullcontext()

    def free_memory(self) -> None:
        """Give back what torch holds on the GPU and no longer uses."""
        if self.device.type in ("cuda", "mps"):
            getattr(torch, self.device.type).empty_cache()

    def in_batches(
        self,
        sizes: Sequence[int],
        room: int,
        work: Callable[[list[int]], Done],
        *,
        by_size: bool = True,
        most: float = LARGEST_SCALE,
    ) -> Iterator[tuple[list[int], Done]]:
        """Do `work` on batches of indices whose sizes add up to about `room`, times the scale or `most`.

        A batch that runs out of memory is done again in smaller ones, and later batches stay that small.
        """
        order = np.argsort(sizes, kind="stable") if by_size else np.arange(len(sizes))
        ends, start = np.r_[0, np.cumsum(np.asarray(sizes)[order])], 0
        while start < len(order):
            batch = order[start : np.searchsorted(ends, ends[start] + room * min(self.scale, most))].tolist()
            try:
                with self.quick_attention():
                    done = work(batch)
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                if self.scale <= SMALLEST_SCALE:
                    raise WorkError(OUT_OF_MEMORY) from None
                self.scale /= 2
            else:
                start += len(batch)
                yield batch, done

    def side_by_side(
        self, sizes: Sequence[int], room: int, work: Callable[[list[int]], Done]
    ) -> Iterator[tuple[list[int], Done]]:
        """As `in_batches`, for work that threads may share. A core is quicker on batches of its own than on parts."""
        cores = torch.get_num_threads()
        threads = min(cores, MOST_THREADS)
        if not self.on_cpu or threads == 1 or sum(sizes) < 2 * threads * room:
            yield from self.in_batches(sizes, room, work)
            return
        batches = [batch for batch, _ in self.in_batches(sizes, room, len, most=cores // threads)]
        pool = ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(cores // threads,))
        try:
            yield from zip(batches, pool.map(work, batches), strict=True)
        finally:
            pool.shutdown(cancel_futures=True)
            torch.set_num_threads(cores)  # which is also the default for later threads


def is_out_of_memory(error: Exception) -> bool:
    """Apple's GPU has no error class of its own for this."""
    return isinstance(error, torch.OutOfMemoryError) or "MPS backend out of memory" in str(error)


@contextmanager
def within_memory() -> Iterator[None]:
    """For work that cannot be done in smaller batches."""
    try:
        yield
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        raise WorkError(OUT_OF_MEMORY) from None


def find_hardware(device: str | None = None) -> Hardware:
    """The named device, or the best one, with its quickest number types. LIKEWISE_DTYPE names one for all work."""
    place = _working_device(device)
    named = os.environ.get("LIKEWISE_DTYPE")
    if named and named not in NUMBER_TYPES:
        raise InputError(f"LIKEWISE_DTYPE is {named!r}. Set it to one of {listing(NUMBER_TYPES)}, or unset it.")
    dtype = NUMBER_TYPES[named or ("bfloat16" if has_bfloat16(place) else "float32")]
    _keep_freed_memory()
    return Hardware(place, dtype, 0 if named else _weight_bits(place), _scale(place), device)


def _working_device(asked: str | None) -> torch.device:
    name = asked or ("cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu")
    try:
        torch.ones(1, device=name).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = f"Cannot use the device {name!r}: {str(error).splitlines()[0]}"
        if asked:
            raise InputError(f"{cause} Try --device cpu.") from error
        remark(f"{cause} Going on with the CPU.")  # a virtual Mac, for one, lists a GPU that it cannot use
        return torch.device("cpu")
    return torch.device(name)


def _keep_freed_memory() -> None:
    """Once glibc has freed a block this large, it keeps smaller ones for reuse, which spares each layer page faults."""
    torch.empty(31 << 20, dtype=torch.uint8)


def _scale(device: torch.device) -> float:
    """A block for each free gigabyte of a GPU, as a power of two, or for every two threads."""
    if device.type == "cuda":
        return float(np.clip(2 ** np.floor(np.log2(torch.cuda.mem_get_info(device)[0] / 1e9)), 1, LARGEST_SCALE))
    return MPS_SCALE if device.type == "mps" else min(8, max(1, torch.get_num_threads() // 2))


def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    # Elsewhere torch emulates bfloat16, several times slower than float32.
    return device.type == "cpu" and _has("avx512_bf16", ["CORE_BF16", "FP16", "AMX", "AVX10"])


def _weight_bits(device: torch.device) -> int:
    """Without VNNI, pairs of products are summed in 16 bits, which only 7-bit weights cannot overflow."""
    if device.type != "cpu" or not torch.backends.mkldnn.is_available():
        return 0
    if any(_has(flag, ["VNNI", "CORE_BF16", "FP16", "AMX", "AVX10"]) for flag in ("avx512_vnni", "avx_vnni")):
        return 8
    return 7 if _has("avx2", ["AVX2", "AVX512", "AVX10"]) else 0


def _has(flag: str, limits: list[str]) -> bool:
    """Whether the processor has a feature, and oneDNN is held to no instruction set other than these."""
    limit = (os.environ.get("ONEDNN_MAX_CPU_ISA") or os.environ.get("DNNL_MAX_CPU_ISA") or "ALL").upper()
    return bool(torch.cpu.get_capabilities().get(flag)) and any(name in limit for name in [*limits, "ALL", "DEFAULT"])
