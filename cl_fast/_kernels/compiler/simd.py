"""Machine-level primitives for kernels: short float vectors, bit counts and raw reads.

LLVM does not vectorise a float argmax, nor a loop over a short row whose length it does not know. Written with these
portable vectors, one loop serves every width and dtype. float16 arrives as uint16 and is widened to float32 on load.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager
from numba.core.typing import Signature
from numba.extending import intrinsic, models, register_model

WIDTH = 8  # floats in a vector
Primitive = Callable[..., Any]  # its types are known only once a kernel is compiled
_I32 = ir.IntType(32)
_I64 = ir.IntType(64)


class Vector(types.Type):
    """Numba's type for WIDTH floats in a register."""

    def __init__(self, dtype: types.Type) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    """Tells Numba that a `Vector` is one of LLVM's."""

    def __init__(self, manager: DataModelManager, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), WIDTH))


def _float_of(array: types.Array) -> types.Type:
    """Return the type that an array's values have once they are loaded."""
    return types.float64 if array.dtype == types.float64 else types.float32


def _primitive(result: Callable[..., types.Type]) -> Callable[[Callable[..., ir.Value]], Primitive]:
    """Return a decorator that makes an intrinsic of `emit(context, builder, kinds, *values)`.

    Kernels call it with the values alone. `kinds` are their types, and `result` maps those to the type that it returns.
    """

    def define(emit: Callable[..., ir.Value]) -> Primitive:
        def generate(
            context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: list[ir.Value]
        ) -> ir.Value:
            return emit(context, builder, signature.args[0], *cgutils.unpack_tuple(builder, args[0]))

        def typer(_: object, *args: types.Type) -> tuple[Signature, Callable[..., ir.Value]]:
            return result(*args)(types.StarArgTuple.from_types(args)), generate

        typer.__name__ = emit.__name__
        return intrinsic(typer)

    return define


def _call(builder: ir.IRBuilder, name: str, returns: ir.Type, *args: ir.Value) -> ir.Value:
    """Emit a call of one of LLVM's own functions."""
    kind = ir.FunctionType(returns, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def _spread(builder: ir.IRBuilder, scalar: ir.Value) -> ir.Value:
    """Return a vector with the scalar in every position."""
    vector = builder.insert_element(ir.VectorType(scalar.type, WIDTH)(ir.Undefined), scalar, _I32(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(_I32, WIDTH)(None))


def _positions() -> ir.Value:
    """Return the vector 0, 1, 2, ..."""
    return ir.VectorType(_I32, WIDTH)(list(range(WIDTH)))


def _integers(builder: ir.IRBuilder, vector: ir.Value) -> ir.Value:
    """Return the bits of a vector of floats, as integers."""
    bits = 64 if vector.type.element == ir.DoubleType() else 32
    return builder.bitcast(vector, ir.VectorType(ir.IntType(bits), WIDTH))


def _widen_half(context: BaseContext, builder: ir.IRBuilder, bits: ir.Value) -> ir.Value:
    """Return the float32 values of a scalar or a vector that holds the bits of float16 ones."""
    is_vector = isinstance(bits.type, ir.VectorType)

    def shaped(element: ir.Type) -> ir.Type:
        return ir.VectorType(element, WIDTH) if is_vector else element

    def constant(element: ir.Type, value: float) -> ir.Value:
        return shaped(element)([value] * WIDTH if is_vector else value)

    single = shaped(ir.FloatType())
    triple, _, features = context.codegen().magic_tuple()
    if "+f16c" in features or triple.startswith(("aarch64", "arm64")):
        return builder.fpext(builder.bitcast(bits, shaped(ir.HalfType())), single)
    # Elsewhere fpext calls a runtime function that the JIT lacks, so the fields are moved by hand.
    word = builder.zext(bits, shaped(_I32))
    magnitude = builder.and_(word, constant(_I32, 0x7FFF))
    # The exponent's bias grows by 112. That of NaN and the infinities grows twice as much, to stay all ones.
    is_special = builder.icmp_signed(">=", magnitude, constant(_I32, 0x7C00))
    bias = builder.select(is_special, constant(_I32, 224 << 23), constant(_I32, 112 << 23))
    normal = builder.add(builder.shl(magnitude, constant(_I32, 13)), bias)
    subnormal = builder.fmul(builder.sitofp(magnitude, single), constant(ir.FloatType(), 2.0**-24))
    is_subnormal = builder.icmp_signed("<", magnitude, constant(_I32, 0x400))
    unsigned = builder.select(is_subnormal, builder.bitcast(subnormal, shaped(_I32)), normal)
    sign = builder.shl(builder.xor(word, magnitude), constant(_I32, 16))
    return builder.bitcast(builder.or_(unsigned, sign), single)


def _address(
    context: BaseContext, builder: ir.IRBuilder, kind: types.Array, array: ir.Value, at: ir.Value, count: int = 1
) -> ir.Value:
    """Return a pointer to `array[at]`. Where Numba checks bounds, check that `count` items from there on exist."""
    parts = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        for index in (at, builder.add(at, _I64(count - 1))):
            cgutils.do_boundscheck(context, builder, index, parts.nitems)
    return builder.gep(parts.data, [at])


@_primitive(lambda array, at: _float_of(array))
def element(
    context: BaseContext, builder: ir.IRBuilder, kinds: types.BaseTuple, array: ir.Value, at: ir.Value
) -> ir.Value:
    """Return `array[at]` as a float."""
    value = builder.load(_address(context, builder, kinds[0], array, at))
    return _widen_half(context, builder, value) if kinds[0].dtype == types.uint16 else value


@_primitive(lambda array, at: Vector(_float_of(array)))
def load(
    context: BaseContext, builder: ir.IRBuilder, kinds: types.BaseTuple, array: ir.Value, at: ir.Value
) -> ir.Value:
    """Return `array[at : at + WIDTH]`, all of which must exist."""
    pointer = _address(context, builder, kinds[0], array, at, WIDTH)
    kind = ir.VectorType(context.get_data_type(kinds[0].dtype), WIDTH)
    vector = builder.load(builder.bitcast(pointer, kind.as_pointer()), align=1)
    return _widen_half(context, builder, vector) if kinds[0].dtype == types.uint16 else vector


@_primitive(lambda like, value: Vector(_float_of(like)))
def splat(
    context: BaseContext, builder: ir.IRBuilder, kinds: types.BaseTuple, like: ir.Value, value: ir.Value
) -> ir.Value:
    """Return a vector of `value`, in the float type that loads from the array `like` have."""
    return _spread(builder, context.cast(builder, value, kinds[1], _float_of(kinds[0])))


@_primitive(lambda a, b: a)
def minimum(context: BaseContext, builder: ir.IRBuilder, kinds: types.BaseTuple, a: ir.Value, b: ir.Value) -> ir.Value:
    """Return the lesser value in each position, or that of `b` where either is NaN."""
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


@_primitive(lambda a, b: a)
def maximum(context: BaseContext, builder: ir.IRBuilder, kinds: types.BaseTuple, a: ir.Value, b: ir.Value) -> ir.Value:
    """Return the greater value in each position, or that of `b` where either is NaN."""
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@_primitive(lambda a, b: a)
def max_bits(context: BaseContext, builder: ir.IRBuilder, kinds: types.BaseTuple, a: ir.Value, b: ir.Value) -> ir.Value:
    """Return the maximum by unsigned bit pattern, in which NaN and negatives come above every probability."""
    left = _integers(builder, a)
    right = _integers(builder, b)
    name = f"llvm.umax.v{WIDTH}{left.type.element}"
    return builder.bitcast(_call(builder, name, left.type, left, right), a.type)


def _bitmask(builder: ir.IRBuilder, truths: ir.Value) -> ir.Value:
    """Return an integer with a bit for each position of a vector of booleans."""
    return builder.zext(builder.bitcast(truths, ir.IntType(WIDTH)), _I64)


@_primitive(lambda a, b: types.int64)
def at_least(context: BaseContext, builder: ir.IRBuilder, kinds: types.BaseTuple, a: ir.Value, b: ir.Value) -> ir.Value:
    """Return a bit for each position where `a >= b`."""
    return _bitmask(builder, builder.fcmp_ordered(">=", a, b))


@_primitive(lambda a, b: types.int64)
def above_by_bits(
    context: BaseContext, builder: ir.IRBuilder, kinds: types.BaseTuple, a: ir.Value, b: ir.Value
) -> ir.Value:
    """Return a bit for each position where `a` is above `b`, negative or NaN."""
    return _bitmask(builder, builder.icmp_unsigned(">", _integers(builder, a), _integers(builder, b)))


@_primitive(lambda vector, count, skip: vector)
def keep_first(
    context: BaseContext,
    builder: ir.IRBuilder,
    kinds: types.BaseTuple,
    vector: ir.Value,
    count: ir.Value,
    skip: ir.Value,
) -> ir.Value:
    """Return the vector with minus infinity from position `count` on, and at position `skip`."""
    before = builder.icmp_signed("<", _positions(), _spread(builder, builder.trunc(count, _I32)))
    other = builder.icmp_signed("!=", _positions(), _spread(builder, builder.trunc(skip, _I32)))
    return builder.select(builder.and_(before, other), vector, vector.type([float("-inf")] * WIDTH))


def _across(builder: ir.IRBuilder, vector: ir.Value, combine: Callable[[ir.Value, ir.Value], ir.Value]) -> ir.Value:
    """Combine the positions of a vector into one value: pairwise, and in a fixed order."""
    step = WIDTH // 2
    while step:
        swapped = builder.shuffle_vector(vector, vector, ir.VectorType(_I32, WIDTH)([i ^ step for i in range(WIDTH)]))
        vector = combine(vector, swapped)
        step //= 2
    return builder.extract_element(vector, _I32(0))


@_primitive(lambda vector: vector.dtype)
def largest(context: BaseContext, builder: ir.IRBuilder, kinds: types.BaseTuple, vector: ir.Value) -> ir.Value:
    """Return the largest of a vector's values."""
    return _across(builder, vector, lambda a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))


@_primitive(lambda vector: vector.dtype)
def total(context: BaseContext, builder: ir.IRBuilder, kinds: types.BaseTuple, vector: ir.Value) -> ir.Value:
    """Return the sum of a vector's values."""
    return _across(builder, vector, builder.fadd)


@_primitive(lambda a, b: a)
def add(context: BaseContext, builder: ir.IRBuilder, kinds: types.BaseTuple, a: ir.Value, b: ir.Value) -> ir.Value:
    return builder.fadd(a, b)


@_primitive(lambda a, b: a)
def multiply(context: BaseContext, builder: ir.IRBuilder, kinds: types.BaseTuple, a: ir.Value, b: ir.Value) -> ir.Value:
    return builder.fmul(a, b)


@_primitive(lambda a, b: Vector(types.float32))
def difference(
    context: BaseContext, builder: ir.IRBuilder, kinds: types.BaseTuple, a: ir.Value, b: ir.Value
) -> ir.Value:
    """Return `a - b` as float32. Rounding float32 values' difference to float64 first gives the same bits."""
    exact = builder.fsub(a, b)
    return exact if kinds[0].dtype == types.float32 else builder.fptrunc(exact, ir.VectorType(ir.FloatType(), WIDTH))


@_primitive(lambda array, at, vector: types.none)
def store(
    context: BaseContext, builder: ir.IRBuilder, kinds: types.BaseTuple, array: ir.Value, at: ir.Value, vector: ir.Value
) -> ir.Value:
    """Write a vector to `array[at : at + WIDTH]`, all of which must exist."""
    pointer = _address(context, builder, kinds[0], array, at, WIDTH)
    builder.store(vector, builder.bitcast(pointer, vector.type.as_pointer()), align=1)
    return context.get_dummy_value()


@_primitive(lambda bits: types.int64)
def count_bits(context: BaseContext, builder: ir.IRBuilder, kinds: types.BaseTuple, bits: ir.Value) -> ir.Value:
    """Return how many bits of an integer are set."""
    return builder.ctpop(bits)


@_primitive(lambda bits: types.int64)
def lowest_bit(context: BaseContext, builder: ir.IRBuilder, kinds: types.BaseTuple, bits: ir.Value) -> ir.Value:
    """Return the position of an integer's lowest set bit."""
    return builder.cttz(bits, cgutils.false_bit)


@_primitive(lambda condition, a, b: a)
def pick(
    context: BaseContext, builder: ir.IRBuilder, kinds: types.BaseTuple, condition: ir.Value, a: ir.Value, b: ir.Value
) -> ir.Value:
    """Return `a if condition else b` in the type of `a`, without a branch to mispredict."""
    choice = builder.select(condition, a, context.cast(builder, b, kinds[2], kinds[1]))
    choice.set_metadata("unpredictable", builder.module.add_metadata([]))
    return choice


@_primitive(lambda raw, at, kind: types.int64)
def read_unsigned(
    context: BaseContext, builder: ir.IRBuilder, kinds: types.BaseTuple, raw: ir.Value, at: ir.Value, kind: ir.Value
) -> ir.Value:
    """Return the integer of type `kind` that starts at byte `at`."""
    bits = kinds[2].instance_type.bitwidth
    pointer = _address(context, builder, kinds[0], raw, at, bits // 8)
    value = builder.load(builder.bitcast(pointer, ir.IntType(bits).as_pointer()), align=1)
    return builder.zext(value, _I64)


@_primitive(lambda array, at: types.none)
def prefetch(
    context: BaseContext, builder: ir.IRBuilder, kinds: types.BaseTuple, array: ir.Value, at: ir.Value
) -> ir.Value:
    """Ask for `array[at]` to be cached. Any index is harmless."""
    pointer = builder.gep(context.make_array(kinds[0])(context, builder, array).data, [at])
    pointer = builder.bitcast(pointer, cgutils.voidptr_t)
    # The constants say: for reading, into every level of the cache, as data.
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, _I32(0), _I32(3), _I32(1))
    return context.get_dummy_value()


@_primitive(lambda a, b, c: a)
def fused_multiply_add(
    context: BaseContext, builder: ir.IRBuilder, kinds: types.BaseTuple, a: ir.Value, b: ir.Value, c: ir.Value
) -> ir.Value:
    """Return `a * b + c` rounded once, and so the same on every CPU."""
    return builder.fma(a, b, c)
