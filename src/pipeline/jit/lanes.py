"""512-bit vectors for kernels: 8 doubles, 8 words or 16 half words, with the usual operators.

They are LLVM's generic vectors, which it splits to fit any CPU. No operation reorders a sum, so
the results do not depend on the vector width of the machine. Indices are not wrapped, and
are checked only under NUMBA_BOUNDSCHECK=1. A mask is an integer with one bit per lane.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Lanes = Any
_I32 = ir.IntType(32)


class LanesType(types.Type):
    def __init__(self, dtype: types.Number) -> None:
        self.dtype = dtype
        self.count = 512 // dtype.bitwidth
        self.is_float = isinstance(dtype, types.Float)
        super().__init__(f"Lanes({dtype})")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def aligned_empty(shape: tuple[int, ...], dtype: type = np.float64) -> np.ndarray:
    """An array that starts on a cache line, so that no vector load straddles two."""
    size = np.dtype(dtype).itemsize
    for length in shape:
        size *= length
    raw = np.empty(size + 64, np.uint8)
    return np.ndarray(shape, dtype, raw, -raw.__array_interface__["data"][0] % 64)


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def _shuffle(builder: Any, vector: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_I32, len(picks))(picks))


def _operands(context: Any, builder: Any, lanes: LanesType, kinds: Any, values: Any) -> list[Any]:
    """The values as vectors of type `lanes`; a scalar fills every lane."""
    vectors = []
    for kind, value in zip(kinds, values, strict=True):
        if not isinstance(kind, LanesType):
            scalar = context.cast(builder, value, kind, lanes.dtype)
            first = builder.insert_element(context.get_value_type(lanes)(None), scalar, _I32(0))
            value = _shuffle(builder, first, [0] * lanes.count)
        vectors.append(value)
    return vectors


def _lanes_among(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, LanesType)), None)


def _address(context: Any, builder: Any, signature: Any, args: Any, count: int = 1) -> Any:
    """Of `count` elements that follow each other along the last axis."""
    array_kind, index_kind = signature.args[:2]
    is_tuple = isinstance(index_kind, types.BaseTuple)
    values = cgutils.unpack_tuple(builder, args[1]) if is_tuple else [args[1]]
    kinds = index_kind if is_tuple else [index_kind]
    indices = [context.cast(builder, *pair, types.intp) for pair in zip(values, kinds, strict=True)]
    array = context.make_array(array_kind)(context, builder, args[0])
    if config.BOUNDSCHECK:
        lengths = cgutils.unpack_tuple(builder, array.shape)
        last = builder.add(indices[-1], indices[-1].type(count - 1))
        for index, length in (*zip(indices, lengths, strict=True), (last, lengths[-1])):
            is_outside = builder.icmp_unsigned(">=", index, length)
            with cgutils.if_unlikely(builder, is_outside):
                context.call_conv.return_user_exc(builder, IndexError, ("index is out of bounds",))
    return cgutils.get_item_pointer(context, builder, array_kind, array, indices)


def _load(builder: Any, address: Any, vector: ir.VectorType) -> Any:
    return builder.load(builder.bitcast(address, vector.as_pointer()), align=1)


def _call(builder: Any, name: str, *args: Any) -> Any:
    vector = args[0].type
    element = vector.element.intrinsic_name
    kind = ir.FunctionType(vector, [vector] * len(args))
    full_name = f"llvm.{name}.v{vector.count}{element}"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, full_name), args)


def _define_operator(function: Callable, on_integers: str, on_floats: str = "") -> None:
    type_callable(function)(lambda context: lambda left, right: _lanes_among(left, right))

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = signature.return_type
        instruction = getattr(builder, on_floats if lanes.is_float else on_integers)
        return instruction(*_operands(context, builder, lanes, signature.args, args))

    for pair in (LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType):
        lower_builtin(function, *pair)(lower)


for _name, *_instructions in (
    ("add", "add", "fadd"), ("sub", "sub", "fsub"), ("mul", "mul", "fmul"),
    ("truediv", "udiv", "fdiv"), ("and", "and_"), ("or", "or_"), ("xor", "xor"),
    ("lshift", "shl"), ("rshift", "lshr"),
):  # fmt: skip
    _define_operator(getattr(operator, f"__{_name}__"), *_instructions)
    _define_operator(getattr(operator, f"__i{_name}__"), *_instructions)


@intrinsic
def splat(typing: Any, value: Any) -> Any:
    lanes = LanesType(types.unliteral(value))
    return lanes(value), lambda ctx, builder, sig, args: _operands(
        ctx, builder, lanes, sig.args, args
    )[0]


@intrinsic
def at(typing: Any, array: Any, index: Any) -> Any:
    """array[index], without the test for a negative index."""
    return array.dtype(array, index), lambda ctx, builder, *call: builder.load(
        _address(ctx, builder, *call)
    )


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    lanes = LanesType(array.dtype)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args, lanes.count)
        return _load(builder, address, context.get_value_type(lanes))

    return lanes(array, index), lower


@intrinsic
def load_as_floats(typing: Any, array: Any, index: Any) -> Any:
    """Eight integers, each below 2³¹, as doubles."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        integers = _load(
            builder, _address(context, builder, signature, args, 8), ir.VectorType(_I32, 8)
        )
        return builder.sitofp(integers, ir.VectorType(ir.DoubleType(), 8))

    return LanesType(types.float64)(array, index), lower


@intrinsic
def store(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args, lanes.count)
        builder.store(args[2], builder.bitcast(address, args[2].type.as_pointer()), align=1)

    return types.void(array, index, lanes), lower


@intrinsic
def reinterpret(typing: Any, lanes: Any, dtype: Any) -> Any:
    """The same 512 bits, read as lanes of another type."""
    result = LanesType(dtype.instance_type)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(result))

    return result(lanes, dtype), lower


@intrinsic
def choose(typing: Any, mask: Any, if_set: Any, if_clear: Any) -> Any:
    lanes = _lanes_among(if_set, if_clear) or LanesType(types.float64)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.trunc(args[0], ir.IntType(lanes.count))
        flags = builder.bitcast(bits, ir.VectorType(ir.IntType(1), lanes.count))
        return builder.select(
            flags, *_operands(context, builder, lanes, signature.args[1:], args[1:])
        )

    return lanes(mask, if_set, if_clear), lower


@intrinsic
def below(typing: Any, left: Any, right: Any) -> Any:
    """The mask of the lanes where left < right."""
    lanes = _lanes_among(left, right)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        compare = builder.fcmp_ordered if lanes.is_float else builder.icmp_unsigned
        flags = compare("<", *_operands(context, builder, lanes, signature.args, args))
        return builder.zext(builder.bitcast(flags, ir.IntType(lanes.count)), ir.IntType(64))

    return types.int64(left, right), lower


@intrinsic
def total(typing: Any, lanes: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector, add = args[0], builder.fadd if lanes.is_float else builder.add
        while (count := vector.type.count) > 1:
            low, high = list(range(count // 2)), list(range(count // 2, count))
            vector = add(_shuffle(builder, vector, low), _shuffle(builder, vector, high))
        return builder.extract_element(vector, _I32(0))

    return lanes.dtype(lanes), lower


@intrinsic
def multiply_add(typing: Any, left: Any, right: Any, addend: Any) -> Any:
    lanes = _lanes_among(left, right, addend) or LanesType(types.float64)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, "fmuladd", *_operands(context, builder, lanes, signature.args, args))

    return lanes(left, right, addend), lower


@intrinsic
def magnitude(typing: Any, lanes: Any) -> Any:
    return lanes(lanes), lambda ctx, builder, sig, args: _call(builder, "fabs", *args)


@intrinsic
def square_root(typing: Any, lanes: Any) -> Any:
    return lanes(lanes), lambda ctx, builder, sig, args: _call(builder, "sqrt", *args)


@intrinsic
def popcount(typing: Any, lanes: Any) -> Any:
    return lanes(lanes), lambda ctx, builder, sig, args: _call(builder, "ctpop", *args)


@intrinsic
def lowest_bit(typing: Any, mask: Any) -> Any:
    """The position of the lowest set bit."""
    return mask(mask), lambda ctx, builder, sig, args: builder.cttz(args[0], cgutils.true_bit)
