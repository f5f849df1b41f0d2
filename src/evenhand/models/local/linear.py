"""Linear layers for inference: weights packed once, and products in bfloat16 or float32.

Everything between the products stays in float32, and so does the output layer, whose logits are
too large for bfloat16's eight bits.
"""

import contextlib
import ctypes
import mmap
import sys
from collections import Counter
from collections.abc import Iterator
from contextvars import ContextVar
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

LARGE = 500_000_000
"""With more parameters than this, weights that were saved in two bytes are held so."""

_BLOCK_FOR_FEW, _BLOCK_FOR_MANY, _FEW_ROWS = 2**18, 2**20, 128
"""Numbers in a thread's block of weights, which must stay in its cache until it is multiplied."""

_is_exact: ContextVar[bool] = ContextVar("is_exact", default=False)


def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    has = torch.cpu.get_capabilities()
    return device.type == "cpu" and bool(has.get("avx512_bf16") or has.get("amx_bf16"))


@contextlib.contextmanager
def in_float32() -> Iterator[None]:
    """In this thread, products are those of the float32 model."""
    token = _is_exact.set(True)
    try:
        yield
    finally:
        _is_exact.reset(token)


class PackedLinear(nn.Module):
    """Takes and gives float32.

    Where the device has no bfloat16 products, they are float32 products of the rounded numbers,
    which gives the same results. A run can thus be resumed on any machine.
    """

    def __init__(
        self, linear: nn.Linear, dtype: torch.dtype, device: torch.device, *, is_large: bool
    ) -> None:
        super().__init__()
        self.out_features, self.in_features = linear.weight.shape
        self.bias, self._dtype, weight = linear.bias, dtype, linear.weight.detach()
        self._rest: Tensor | None = None
        if dtype == torch.bfloat16 != weight.dtype:
            weight, whole = weight.bfloat16(), weight.float()
            if (rest := whole - weight).any():
                self._rest = rest.bfloat16()  # What rounding took away, for `in_float32`.
        elif not is_large:
            weight = weight.to(dtype)
        self._is_direct = weight.dtype == dtype and (dtype == torch.float32 or has_bfloat16(device))
        self._held = weight.to(device)
        if (
            self._is_direct
            and device.type == "cpu"
            and _gains_by_packing()
            and _packing_works(dtype)
        ):
            self._held = _packed(weight)

    @property
    def weight(self) -> Tensor:
        """In float32, for the few models that read a layer's weights themselves."""
        dense = self._held.to_dense().float()
        return dense if self._rest is None else dense + self._rest.to(dense.device)

    @property
    def is_copy(self) -> bool:
        return self._held.is_mkldnn

    def forward(self, hidden: Tensor) -> Tensor:
        product = self.multiply(self.rounded(hidden)).float()
        return product if self.bias is None else product.add_(self.bias)

    def rounded(self, hidden: Tensor) -> Tensor:
        return hidden if _is_exact.get() else hidden.to(self._dtype)

    def multiply(self, hidden: Tensor, *, silu: bool = False, by: Tensor | None = None) -> Tensor:
        """In the type of `hidden`, with no bias. One further step costs nothing if it is packed."""
        is_direct = self._is_direct and hidden.dtype == self._dtype
        if is_direct and self._held.is_mkldnn:
            return _packed_product(hidden, self._held, silu, by)
        rows = hidden.reshape(-1, self.in_features)
        product = rows @ self._held.T if is_direct else self._widened(rows)
        product = product.view(*hidden.shape[:-1], -1)
        product = functional.silu(product, inplace=True) if silu else product
        return (product if by is None else product.mul_(by)).to(hidden.dtype)

    def _widened(self, hidden: Tensor) -> Tensor:
        """A float32 product, with a block of the weights in float32 at a time."""
        rows, has_rest = hidden.float(), self._rest is not None and hidden.dtype == torch.float32
        weight = self.weight if has_rest else self._held.to_dense()
        numbers = _BLOCK_FOR_FEW if len(rows) < _FEW_ROWS else _BLOCK_FOR_MANY
        numbers *= torch.get_num_threads()
        size = max(numbers // self.in_features, 1) if rows.is_cpu else self.out_features
        block = rows.new_empty(min(size, self.out_features), self.in_features)
        product = rows.new_empty(len(rows), self.out_features)
        for part, columns in zip(weight.split(size), product.split(size, 1), strict=True):
            torch.mm(rows, block[: len(part)].copy_(part).T, out=columns)
        return product


def pack(model: nn.Module, dtype: torch.dtype, device: torch.device, head: object = None) -> bool:
    """Replace the model's linear layers, and move it to the device. Says whether it had any."""
    uses = Counter(each.data_ptr() for _, each in model.named_parameters(remove_duplicate=False))
    is_large = sum(each.numel() for each in model.parameters()) > LARGE
    # Exactly this class: torch's attention reads the weights of a subclass, and never calls it.
    names = [n for n, own in model.named_modules() if type(own) is nn.Linear and own is not head]
    for name in names:
        linear: Any = model.get_submodule(name)
        packed = PackedLinear(linear, dtype, device, is_large=is_large)
        model.set_submodule(name, packed)
        if is_large and packed.is_copy and uses[linear.weight.data_ptr()] == 1:
            _discard(linear.weight)
    model.float().to(device)
    return bool(names)


# torch's public routes to oneDNN pack the weights at every call, or copy each input and output.
# These operators are the ones that torch.compile emits for a frozen model, without its compiler.
def _packed(weight: Tensor) -> Tensor:
    packed: Tensor = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), 512)
    return packed


def _packed_product(hidden: Tensor, packed: Tensor, silu: bool, by: Tensor | None) -> Tensor:
    operator = torch.ops.mkldnn._linear_pointwise
    product: Tensor = (
        operator.default(hidden, packed, None, "swish" if silu else "none", [], "")
        if by is None
        else operator.binary(hidden, by, packed, None, "mul")
    )
    return product


def _gains_by_packing() -> bool:
    """With AVX2 alone, torch's usual product is a tenth faster than oneDNN's."""
    return bool(torch.cpu.get_capabilities().get("avx512_f"))


@cache
def _packing_works(dtype: torch.dtype) -> bool:
    """Whether this build of torch has those operators, and they give what a plain product does."""
    numbers = torch.randn(3, 96, 96, generator=torch.Generator().manual_seed(0)).to(dtype)
    hidden, weight, by = numbers[:1], numbers[1], numbers[2:]
    plain = hidden.float() @ weight.float().T
    try:
        packed = _packed(weight)
        pairs = (
            (packed.to_dense(), weight.float()),
            (_packed_product(hidden, packed, False, None), plain),
            (_packed_product(hidden, packed, True, None), functional.silu(plain)),
            (_packed_product(hidden, packed, False, by), plain * by),
        )
    except (AttributeError, RuntimeError, TypeError):
        return False
    share = max(torch.finfo(dtype).eps, 1e-5)
    return all((found.float() - own).norm() <= share * own.norm() for found, own in pairs)


def _discard(weight: Tensor) -> None:
    """A model's file stays mapped while any tensor is in it, so each gives its own pages back."""
    if sys.platform == "linux" and weight.is_contiguous():
        skipped = -weight.data_ptr() % mmap.PAGESIZE
        length = max(weight.nbytes - skipped, 0) // mmap.PAGESIZE * mmap.PAGESIZE
        start = ctypes.c_void_p(weight.data_ptr() + skipped)
        ctypes.CDLL(None).madvise(start, ctypes.c_size_t(length), mmap.MADV_DONTNEED)
