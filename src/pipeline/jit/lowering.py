"""What `lanes` needs from numba and LLVM: the vector type, and ways to build its instructions.

`context` is numba's compiler, `builder` appends LLVM instructions, and a `kind` is a numba type.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

VECTOR_BITS = 512
INDEX = ir.IntType(32)
_BYTES = np.arange(256)[:, None]


class LanesType(types.Type):
    def __init__(self, dtype: types.Number) -> None:
        self.dtype = dtype
        self.count = VECTOR_BITS // dtype.bitwidth
        self.is_float = isinstance(dtype, types.Float)
        super().__init__(f"Lanes({dtype})")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def lanes_among(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, LanesType)), None)


def shuffle(builder: Any, vector: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(INDEX, len(picks))(picks))


def as_vectors(context: Any, builder: Any, lanes: LanesType, kinds: Any, values: Any) -> list[Any]:
    """Return the values as vectors of type `lanes`; a scalar fills every lane."""
    vectors = []
    for kind, value in zip(kinds, values, strict=True):
        if not isinstance(kind, LanesType):
            scalar = context.cast(builder, value, kind, lanes.dtype)
            first = builder.insert_element(context.get_value_type(lanes)(None), scalar, INDEX(0))
            value = shuffle(builder, first, [0] * lanes.count)
        vectors.append(value)
    return vectors


def address(context: Any, builder: Any, signature: Any, args: Any, count: int = 1) -> Any:
    """Return the address of array[index], where these are the first two of `args`.

    If bounds are checked, the `count` elements from there on must lie inside the array.
    """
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


def load_vector(builder: Any, pointer: Any, vector: ir.VectorType) -> Any:
    return builder.load(builder.bitcast(pointer, vector.as_pointer()), align=1)


def call_intrinsic(builder: Any, name: str, *args: Any) -> Any:
    """Call an LLVM intrinsic whose arguments and result all have the same vector type."""
    vector = args[0].type
    kind = ir.FunctionType(vector, [vector] * len(args))
    full_name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, full_name), args)


def mask_flags(builder: Any, mask: Any, count: int) -> Any:
    """Return the low `count` bits of an integer as a vector of booleans."""
    bits = builder.trunc(mask, ir.IntType(count))
    return builder.bitcast(bits, ir.VectorType(ir.IntType(1), count))


def _table_row(builder: Any, name: str, table: np.ndarray, byte: Any, vector: Any) -> Any:
    """Load row `byte` of a table that is compiled into the code."""
    constant = builder.module.globals.get(name)
    if constant is None:
        content = cgutils.make_bytearray(table.tobytes())
        constant = cgutils.global_constant(builder.module, name, content, "linkonce_odr")
        constant.align = VECTOR_BITS // 8
    offset = builder.mul(builder.zext(byte, cgutils.intp_t), cgutils.intp_t(table.strides[0]))
    return load_vector(builder, builder.gep(constant, [INDEX(0), offset]), vector)


def minus_bits(builder: Any, byte: Any) -> Any:
    """Return eight doubles: −1 for each set bit of the byte, and 0 for each clear one."""
    table = np.where(_BYTES >> np.arange(8) & 1, -1.0, 0.0)
    return _table_row(builder, "minus_bits", table, byte, ir.VectorType(ir.DoubleType(), 8))


def repeat_byte(builder: Any, byte: Any) -> Any:
    """Return 64 copies of a byte, from a table, since x86 broadcasts four bytes faster."""
    word = _table_row(
        builder, "repeats", (_BYTES * 0x01010101).astype(np.uint32), byte, ir.VectorType(INDEX, 1)
    )
    return builder.bitcast(shuffle(builder, word, [0] * 16), ir.VectorType(ir.IntType(8), 64))


def count_by_shuffle(builder: Any, vector: Any, byte: Any) -> Any:
    """Return popcount(vector ^ byte) for each of 64 bytes, with AVX2.

    A shuffle looks up each half byte in a table of 16 counts (Muła, Kurz and Lemire, The Computer
    Journal 61, 2018). Here `byte` picks the table, which takes the place of the XOR. So a vector
    that is compared with several bytes is cut into half bytes only once.
    """
    half = ir.VectorType(ir.IntType(8), 32)
    kind = ir.FunctionType(half, [half, half])
    look_up = cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.avx2.pshuf.b")
    counts = vector.type(None)
    for shift in 0, 4:
        table = np.bitwise_count((_BYTES >> shift & 15) ^ np.arange(16))
        row = _table_row(builder, f"counts_{shift}", table, byte, ir.VectorType(half.element, 16))
        row = shuffle(builder, row, [*range(16), *range(16)])
        nibbles = builder.and_(builder.lshr(vector, vector.type(shift)), vector.type(15))
        low = builder.call(look_up, [row, shuffle(builder, nibbles, [*range(32)])])
        high = builder.call(look_up, [row, shuffle(builder, nibbles, [*range(32, 64)])])
        both = builder.shuffle_vector(low, high, ir.VectorType(INDEX, 64)([*range(64)]))
        counts = builder.add(counts, both)
    return counts


def _define_operator(function: Callable, on_integers: str, on_floats: str = "") -> None:
    type_callable(function)(lambda context: lambda left, right: lanes_among(left, right))

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = signature.return_type
        instruction = getattr(builder, on_floats if lanes.is_float else on_integers)
        return instruction(*as_vectors(context, builder, lanes, signature.args, args))

    for pair in (LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType):
        lower_builtin(function, *pair)(lower)


# Python's operator, and LLVM's instructions for it on integers and on floats.
for _name, *_instructions in (
    ("add", "add", "fadd"),
    ("sub", "sub", "fsub"),
    ("mul", "mul", "fmul"),
    ("truediv", "udiv", "fdiv"),
    ("and", "and_"),
    ("or", "or_"),
    ("xor", "xor"),
    ("lshift", "shl"),
    ("rshift", "lshr"),
):
    _define_operator(getattr(operator, f"__{_name}__"), *_instructions)
    _define_operator(getattr(operator, f"__i{_name}__"), *_instructions)
