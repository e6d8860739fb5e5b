"""512-bit SIMD vectors for kernels, with the usual operators.

A *lane* is one element of a vector, which holds 8 doubles, 8 words of 64 bits, 16 half words or 64
bytes. The vectors are LLVM's generic ones, which it splits to fit any CPU. No operation reorders a
sum, so results do not depend on the machine's vector width. A scalar that is combined with a vector
fills every lane. A *mask* is an integer with one bit per lane. Negative indices do not wrap around,
and indices are checked only under NUMBA_BOUNDSCHECK=1.

Each intrinsic here runs while a kernel is compiled: it gets the types of its arguments, and returns
its signature and a function that writes its instructions. Its docstring says what it does in the
kernel.
"""

import ctypes
import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from pipeline.jit.cpu import counts_by_shuffle, has_mask_registers
from pipeline.jit.lowering import (
    INDEX,
    VECTOR_BITS,
    LanesType,
    address,
    as_vectors,
    call_intrinsic,
    count_by_shuffle,
    lanes_among,
    load_vector,
    mask_flags,
    minus_bits,
    repeat_byte,
    shuffle,
)

Lanes = Any
VECTOR_BYTES = VECTOR_BITS // 8
TINY = 1e-300  # added to a divisor that may be zero
_DOUBLES = LanesType(types.float64)
_CACHE_LINE = 64  # bytes


def aligned_empty(shape: tuple[int, ...], dtype: type = np.float64) -> np.ndarray:
    """Allocate an array that starts on a cache line, so that no vector load straddles two."""
    raw = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + _CACHE_LINE, np.uint8)
    start = ctypes.addressof(ctypes.c_char.from_buffer(raw.data))  # far quicker than raw.ctypes
    return np.ndarray(shape, dtype, raw, -start % _CACHE_LINE)


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


@intrinsic
def splat(typing: Any, value: Any) -> Any:
    """Return a vector with `value` in every lane."""
    lanes = LanesType(types.unliteral(value))

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return as_vectors(context, builder, lanes, signature.args, args)[0]

    return lanes(value), lower


@intrinsic
def at(typing: Any, array: Any, index: Any) -> Any:
    """Return array[index], without the test for a negative index."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.unpack_value(
            builder, array.dtype, address(context, builder, signature, args)
        )

    return array.dtype(array, index), lower


@intrinsic
def put(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """Set array[index] = value, without the test for a negative index."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        context.pack_value(
            builder, array.dtype, args[2], address(context, builder, signature, args)
        )

    return types.void(array, index, array.dtype), lower


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """Return the vector that starts at array[index], along the last axis."""
    lanes = LanesType(array.dtype)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = address(context, builder, signature, args, lanes.count)
        return load_vector(builder, pointer, context.get_value_type(lanes))

    return lanes(array, index), lower


@intrinsic
def store(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Write the vector from array[index] on, along the last axis."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = address(context, builder, signature, args, lanes.count)
        builder.store(args[2], builder.bitcast(pointer, args[2].type.as_pointer()), align=1)

    return types.void(array, index, lanes), lower


@intrinsic
def reinterpret(typing: Any, lanes: Any, dtype: Any) -> Any:
    """Return the same 512 bits as a vector of another type."""
    result = LanesType(dtype.instance_type)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(result))

    return result(lanes, dtype), lower


@intrinsic
def to_singles(typing: Any, lanes: Any) -> Any:
    """Convert sixteen half words, each below 2³¹, to float32."""
    singles = LanesType(types.float32)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.sitofp(args[0], context.get_value_type(singles))

    return singles(lanes), lower


@intrinsic
def choose(typing: Any, mask: Any, if_set: Any, if_clear: Any) -> Any:
    """Take each lane from `if_set` or `if_clear`, as `mask` says. Two scalars give doubles."""
    lanes = lanes_among(if_set, if_clear) or _DOUBLES

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if mask == types.uint8 and lanes.count == 8 and not has_mask_registers():
            words = ir.VectorType(ir.IntType(64), 8)
            signs = builder.bitcast(minus_bits(builder, args[0]), words)
            flags = builder.icmp_signed("<", signs, words(None))
        else:
            flags = mask_flags(builder, args[0], lanes.count)
        choices = as_vectors(context, builder, lanes, signature.args[1:], args[1:])
        return builder.select(flags, *choices)

    return lanes(mask, if_set, if_clear), lower


@intrinsic
def subtract_where(typing: Any, byte: Any, doubles: Any, amount: Any) -> Any:
    """Subtract a finite `amount` in the lanes whose bit is set in `byte`, in one instruction."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        before, less = as_vectors(context, builder, _DOUBLES, signature.args[1:], args[1:])
        if has_mask_registers():
            flags = mask_flags(builder, args[0], 8)
            return builder.select(flags, builder.fsub(before, less), before)
        return call_intrinsic(builder, "fmuladd", minus_bits(builder, args[0]), less, before)

    return _DOUBLES(types.uint8, doubles, amount), lower


@intrinsic
def below(typing: Any, left: Any, right: Any) -> Any:
    """Return the mask of the lanes where left < right."""
    lanes = lanes_among(left, right)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        compare = builder.fcmp_ordered if lanes.is_float else builder.icmp_unsigned
        flags = compare("<", *as_vectors(context, builder, lanes, signature.args, args))
        return builder.zext(builder.bitcast(flags, ir.IntType(lanes.count)), ir.IntType(64))

    return types.int64(left, right), lower


@intrinsic
def total(typing: Any, lanes: Any) -> Any:
    """Return the sum of the lanes, added pairwise in a fixed order."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        add = builder.fadd if lanes.is_float else builder.add
        vector = args[0]
        while (count := vector.type.count) > 1:
            low = shuffle(builder, vector, list(range(count // 2)))
            high = shuffle(builder, vector, list(range(count // 2, count)))
            vector = add(low, high)
        return builder.extract_element(vector, INDEX(0))

    return lanes.dtype(lanes), lower


@intrinsic
def multiply_add(typing: Any, left: Any, right: Any, addend: Any) -> Any:
    """Return left · right + addend, fused into one rounding where the CPU can."""
    lanes = lanes_among(left, right, addend) or _DOUBLES

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        operands = as_vectors(context, builder, lanes, signature.args, args)
        return call_intrinsic(builder, "fmuladd", *operands)

    return lanes(left, right, addend), lower


@intrinsic
def fence(typing: Any, lanes: Any) -> Any:
    """Return the vector unchanged, and keep the optimiser from rewriting a formula across it."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        doubles = builder.bitcast(args[0], ir.VectorType(ir.DoubleType(), 8))
        return builder.bitcast(call_intrinsic(builder, "arithmetic.fence", doubles), args[0].type)

    return lanes(lanes), lower


@intrinsic
def magnitude(typing: Any, lanes: Any) -> Any:
    return lanes(lanes), lambda ctx, builder, sig, args: call_intrinsic(builder, "fabs", *args)


@intrinsic
def square_root(typing: Any, lanes: Any) -> Any:
    return lanes(lanes), lambda ctx, builder, sig, args: call_intrinsic(builder, "sqrt", *args)


@intrinsic
def popcount(typing: Any, lanes: Any) -> Any:
    """Return the number of set bits in each lane."""
    return lanes(lanes), lambda ctx, builder, sig, args: call_intrinsic(builder, "ctpop", *args)


@intrinsic
def differing_bits(typing: Any, lanes: Any, byte: Any) -> Any:
    """Return popcount(lanes ^ byte), for a vector of 64 bytes."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if counts_by_shuffle():
            return count_by_shuffle(builder, *args)
        return call_intrinsic(builder, "ctpop", builder.xor(args[0], repeat_byte(builder, args[1])))

    return lanes(lanes, types.uint8), lower


@intrinsic
def widen(typing: Any, lanes: Any) -> Any:
    """Convert 64 bytes to four vectors of 16 half words, in order."""
    quarter = LanesType(types.uint32)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pieces = [shuffle(builder, args[0], [*range(k, k + 16)]) for k in range(0, 64, 16)]
        wide = [builder.zext(piece, context.get_value_type(quarter)) for piece in pieces]
        return context.make_tuple(builder, signature.return_type, wide)

    return types.UniTuple(quarter, 4)(lanes), lower


@intrinsic
def lowest_bit(typing: Any, mask: Any) -> Any:
    """Return the position of the lowest set bit."""
    return mask(mask), lambda ctx, builder, sig, args: builder.cttz(args[0], cgutils.true_bit)
