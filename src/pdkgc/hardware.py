"""The device, its precision, and threads for compiled loops."""

import ctypes
import os
import platform
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from typing import Any

import numba
import numpy as np
import torch
from numba.extending import overload
from torch import Tensor
from torch.nn import functional as F

from pdkgc.errors import PdkgcError

_FEW_ROWS, _BLOCK = 16, 1024

# Kernels release the GIL and `in_parallel` splits them: numba's own pool would fight torch's for the cores.
kernel: Callable[[Callable[..., Any]], Any] = numba.njit(
    cache=True, nogil=True, fastmath={"reassoc", "contract"}, error_model="numpy"
)
# For small helpers of inner loops, where passing a tuple of arrays costs more than the work.
inlined: Callable[[Callable[..., Any]], Any] = numba.njit(inline="always")


def as_array(tensor: Tensor) -> np.ndarray:
    """For a kernel. numpy has no bf16, so those come as their bits, which `widened` reads."""
    tensor = tensor.detach().contiguous()
    return (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


def widened(number: Any) -> Any:
    """Inside a kernel, the value of an element of `as_array`."""
    raise NotImplementedError("only compiled code calls this")


@overload(widened, strict=False)
def _widened(number: Any) -> Any:
    if number == numba.uint16:
        return lambda number: np.uint32(np.uint32(number) << 16).view(np.float32)
    return lambda number: number


def narrowed(number: Any, array: Any) -> Any:
    """Inside a kernel, a float32 as an element of this `as_array`."""
    raise NotImplementedError("only compiled code calls this")


@overload(narrowed, strict=False)
def _narrowed(number: Any, array: Any) -> Any:
    if array.dtype == numba.uint16:
        return lambda number, array: np.uint16((np.float32(number).view(np.uint32) + np.uint32(0x8000)) >> 16)
    return lambda number, array: number


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """One pool a process: threads do not survive a fork."""
    return ThreadPoolExecutor()


def in_parallel(function: Callable[..., Any], count: int, *arguments: Any) -> list[Any]:
    """Call `function(items, *arguments)` on interleaved parts of range(count), one part a thread."""
    threads = max(1, min(torch.get_num_threads(), count))
    first, *rest = (np.arange(thread, count, threads) for thread in range(threads))
    others = [_pool(os.getpid()).submit(function, items, *arguments) for items in rest]
    return [function(first, *arguments), *(other.result() for other in others)]


def common_size(count: int) -> int:
    """`count`, raised by at most 3%. oneDNN compiles a product for each shape, which can double its cost."""
    unit = 1 << max(count.bit_length() - 6, 0)
    return -(-count // unit) * unit


@kernel
def _stream_products(blocks: np.ndarray, rows: np.ndarray, others: np.ndarray, out: np.ndarray) -> None:
    for block in blocks:
        for other in range(block * _BLOCK, min((block + 1) * _BLOCK, len(others))):
            for row in range(len(rows)):
                total = np.float32(0)
                for place in range(rows.shape[1]):
                    total += rows[row, place] * others[other, place]
                out[row, other] = total


def dot_products(rows: Tensor, others: Tensor) -> Tensor:
    """`rows @ others.T` in fp32, with no gradient."""
    if not rows.is_cpu or others.numel() <= 1 << 18:
        return rows @ others.T
    if len(rows) <= _FEW_ROWS:  # libraries repack `others` first, which costs more than such a product
        out = np.empty((len(rows), len(others)), np.float32)
        arrays = rows.contiguous().numpy(), others.contiguous().numpy(), out
        in_parallel(_stream_products, -(-len(others) // _BLOCK), *arrays)
        return torch.from_numpy(out)
    if torch.backends.mkldnn.is_available():  # on recent AMD CPUs it takes under half of MKL's time
        return F.linear(rows.to_mkldnn(), others).to_dense()
    return rows @ others.T


@cache
def _tune_cpu_memory() -> None:
    # oneDNN keeps buffers for each of 1,024 shapes, and batches seldom repeat one: gigabytes, never reused.
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, "96")
    # By default glibc maps every large tensor afresh, and the page faults take up to half of a step.
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_threshold, 32 << 20)
        libc.mallopt(trim_threshold, 1 << 30)


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype

    @classmethod
    def choose(cls, device: str = "auto", precision: str = "auto") -> "Hardware":
        if device == "auto":
            device = "cuda" if torch.cuda.is_available() else "cpu"
        if device == "cuda":
            device = f"cuda:{os.environ.get('LOCAL_RANK', 0)}"
        present = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
        if device not in present:
            raise PdkgcError(f"device {device!r} is not available; this machine has {', '.join(present)}")
        if device == "cpu":
            _tune_cpu_memory()
            # Emulated bf16 is slower than fp32.
            native = torch.cpu._is_avx512_bf16_supported()
        else:
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        half = precision == "bf16" or (precision == "auto" and native)
        return cls(torch.device(device), torch.bfloat16 if half else torch.float32)

    def autocast(self, enabled: bool = True) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled and self.dtype == torch.bfloat16)

    def seed(self, seed: int) -> None:
        """`torch.manual_seed` also queues a call, with its traceback, for each kind of device not in use."""
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.manual_seed_all(seed)

    @property
    def flops(self) -> float:
        """Nominal speed. Not measured, so that one command on one machine always sizes the same model."""
        if self.device.type == "cuda":
            return 2e13
        return min(torch.get_num_threads(), 16) * (3.2e11 if self.dtype == torch.bfloat16 else 5e10)
