"""The CPU that kernels are compiled for: this one, unless numba's variables name another.

The questions here only choose among instructions that give the same results. A CPU's name can
imply features, so they are put to LLVM, by seeing what it makes of a few lines.
"""

import re
from functools import cache

import llvmlite.binding as llvm
import numba

NAME: str = numba.config.CPU_NAME or llvm.get_host_cpu_name()
FEATURES: str = (
    llvm.get_host_cpu_features().flatten()
    if numba.config.CPU_FEATURES is None
    else numba.config.CPU_FEATURES
)

_PROBE = """
declare <64 x i8> @llvm.ctpop.v64i8(<64 x i8>)
define <64 x i8> @probe(<64 x i8> %bytes) {
  %counts = call <64 x i8> @llvm.ctpop.v64i8(<64 x i8> %bytes)
  ret <64 x i8> %counts
}
"""


@cache
def _probe() -> str:
    """The assembly that counts the bits of 64 bytes."""
    machine = llvm.Target.from_default_triple().create_target_machine(NAME, FEATURES)
    return machine.emit_assembly(llvm.parse_assembly(_PROBE))


def has_mask_registers() -> bool:
    """They come with AVX-512, as its 512-bit registers do."""
    return "%zmm" in _probe()


def counts_by_shuffle() -> bool:
    """True for AVX2 and early AVX-512. ARM and later AVX-512 count bits in one instruction."""
    return bool(re.search("vpshufb.*%[yz]mm", _probe()))
