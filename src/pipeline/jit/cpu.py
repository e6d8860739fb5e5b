"""The CPU that kernels are compiled for: this one, unless numba's variables name another."""

import llvmlite.binding as llvm
import numba

NAME: str = numba.config.CPU_NAME or llvm.get_host_cpu_name()
FEATURES: str = (
    llvm.get_host_cpu_features().flatten()
    if numba.config.CPU_FEATURES is None
    else numba.config.CPU_FEATURES
)

_HAS = {feature[1:] for feature in FEATURES.split(",") if feature.startswith("+")}

# These choose among instructions that give the same results.
HAS_MASK_REGISTERS = "avx512f" in _HAS
# ARM and newer AVX-512 count bits in one instruction; on other x86 CPUs a byte shuffle is best.
COUNTS_BY_SHUFFLE = "avx2" in _HAS and "avx512bitalg" not in _HAS
