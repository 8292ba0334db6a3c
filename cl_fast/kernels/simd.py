"""Machine-level primitives for kernels: short float vectors, bit counts and raw reads.

LLVM does not vectorise a float argmax, nor a loop over a short row whose length it does not know. Written with these
portable vectors, one loop serves every width and dtype. float16 arrives as uint16 and is widened to float32 on load.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, register_model

WIDTH = 8
_I32, _I64 = ir.IntType(32), ir.IntType(64)


class Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), WIDTH))


def _float_of(array: Any) -> Any:
    return types.float64 if array.dtype == types.float64 else types.float32


def _primitive(result: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """Makes an intrinsic of `emit(context, builder, types, *values)`; `result` maps argument types to its type."""

    def define(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return emit(context, builder, signature.args[0], *cgutils.unpack_tuple(builder, args[0]))

        def typer(_: Any, *args: Any) -> Any:
            return result(*args)(types.StarArgTuple.from_types(args)), generate

        typer.__name__ = emit.__name__
        return intrinsic(typer)

    return define


def _call(builder: Any, name: str, returns: Any, *args: Any) -> Any:
    kind = ir.FunctionType(returns, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def _spread(builder: Any, scalar: Any) -> Any:
    vector = builder.insert_element(ir.VectorType(scalar.type, WIDTH)(ir.Undefined), scalar, _I32(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(_I32, WIDTH)(None))


def _positions() -> Any:
    return ir.VectorType(_I32, WIDTH)(list(range(WIDTH)))


def _integers(builder: Any, vector: Any) -> Any:
    bits = 64 if vector.type.element == ir.DoubleType() else 32
    return builder.bitcast(vector, ir.VectorType(ir.IntType(bits), WIDTH))


def _widen_half(context: Any, builder: Any, bits: Any) -> Any:
    def shaped(element: Any) -> Any:
        return ir.VectorType(element, WIDTH) if isinstance(bits.type, ir.VectorType) else element

    def constant(element: Any, value: float) -> Any:
        return shaped(element)([value] * WIDTH if isinstance(bits.type, ir.VectorType) else value)

    single = shaped(ir.FloatType())
    triple, _, features = context.codegen().magic_tuple()
    if "+f16c" in features or triple.startswith(("aarch64", "arm64")):
        return builder.fpext(builder.bitcast(bits, shaped(ir.HalfType())), single)
    # Elsewhere fpext calls a runtime function that the JIT lacks.
    word = builder.zext(bits, shaped(_I32))
    size = builder.and_(word, constant(_I32, 0x7FFF))
    special = builder.icmp_signed(">=", size, constant(_I32, 0x7C00))
    bias = builder.select(special, constant(_I32, 224 << 23), constant(_I32, 112 << 23))
    normal = builder.add(builder.shl(size, constant(_I32, 13)), bias)
    tiny = builder.fmul(builder.sitofp(size, single), constant(ir.FloatType(), 2.0**-24))
    is_tiny = builder.icmp_signed("<", size, constant(_I32, 0x400))
    unsigned = builder.select(is_tiny, builder.bitcast(tiny, shaped(_I32)), normal)
    return builder.bitcast(builder.or_(unsigned, builder.shl(builder.xor(word, size), constant(_I32, 16))), single)


def _address(context: Any, builder: Any, kind: Any, array: Any, at: Any, count: int = 1) -> Any:
    """A pointer to `count` items from `array[at]` on."""
    parts = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        for index in (at, builder.add(at, _I64(count - 1))):
            cgutils.do_boundscheck(context, builder, index, parts.nitems)
    return builder.gep(parts.data, [at])


@_primitive(lambda array, at: _float_of(array))
def element(context: Any, builder: Any, kinds: Any, array: Any, at: Any) -> Any:
    """`array[at]` as a float."""
    value = builder.load(_address(context, builder, kinds[0], array, at))
    return _widen_half(context, builder, value) if kinds[0].dtype == types.uint16 else value


@_primitive(lambda array, at: Vector(_float_of(array)))
def load(context: Any, builder: Any, kinds: Any, array: Any, at: Any) -> Any:
    """`array[at : at + WIDTH]`, all of which must exist."""
    pointer = _address(context, builder, kinds[0], array, at, WIDTH)
    kind = ir.VectorType(context.get_data_type(kinds[0].dtype), WIDTH)
    vector = builder.load(builder.bitcast(pointer, kind.as_pointer()), align=1)
    return _widen_half(context, builder, vector) if kinds[0].dtype == types.uint16 else vector


@_primitive(lambda like, value: Vector(_float_of(like)))
def splat(context: Any, builder: Any, kinds: Any, like: Any, value: Any) -> Any:
    """A vector of `value`, in the float type that loads from the array `like` have."""
    return _spread(builder, context.cast(builder, value, kinds[1], _float_of(kinds[0])))


@_primitive(lambda a, b: a)
def minimum(context: Any, builder: Any, kinds: Any, a: Any, b: Any) -> Any:
    """Gives `b` where either is NaN."""
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


@_primitive(lambda a, b: a)
def maximum(context: Any, builder: Any, kinds: Any, a: Any, b: Any) -> Any:
    """Gives `b` where either is NaN."""
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@_primitive(lambda a, b: a)
def wildest(context: Any, builder: Any, kinds: Any, a: Any, b: Any) -> Any:
    """The maximum by unsigned bit pattern, in which NaN and negatives come above every probability."""
    left, right = _integers(builder, a), _integers(builder, b)
    name = f"llvm.umax.v{WIDTH}{left.type.element}"
    return builder.bitcast(_call(builder, name, left.type, left, right), a.type)


def _bitmask(builder: Any, truths: Any) -> Any:
    return builder.zext(builder.bitcast(truths, ir.IntType(WIDTH)), _I64)


@_primitive(lambda a, b: types.int64)
def at_least(context: Any, builder: Any, kinds: Any, a: Any, b: Any) -> Any:
    """A bit for each position where `a >= b`."""
    return _bitmask(builder, builder.fcmp_ordered(">=", a, b))


@_primitive(lambda a, b: types.int64)
def wilder(context: Any, builder: Any, kinds: Any, a: Any, b: Any) -> Any:
    """A bit for each position where `a` is above `b`, negative or NaN."""
    return _bitmask(builder, builder.icmp_unsigned(">", _integers(builder, a), _integers(builder, b)))


@_primitive(lambda vector, count, skip: vector)
def keep_first(context: Any, builder: Any, kinds: Any, vector: Any, count: Any, skip: Any) -> Any:
    """Minus infinity from position `count` on, and at position `skip`."""
    before = builder.icmp_signed("<", _positions(), _spread(builder, builder.trunc(count, _I32)))
    other = builder.icmp_signed("!=", _positions(), _spread(builder, builder.trunc(skip, _I32)))
    return builder.select(builder.and_(before, other), vector, vector.type([float("-inf")] * WIDTH))


@_primitive(lambda vector: vector.dtype)
def largest(context: Any, builder: Any, kinds: Any, vector: Any) -> Any:
    step = WIDTH // 2
    while step:
        swapped = builder.shuffle_vector(vector, vector, ir.VectorType(_I32, WIDTH)([i ^ step for i in range(WIDTH)]))
        vector = builder.select(builder.fcmp_ordered(">", vector, swapped), vector, swapped)
        step //= 2
    return builder.extract_element(vector, _I32(0))


@_primitive(lambda bits: types.int64)
def count_bits(context: Any, builder: Any, kinds: Any, bits: Any) -> Any:
    return builder.ctpop(bits)


@_primitive(lambda bits: types.int64)
def lowest_bit(context: Any, builder: Any, kinds: Any, bits: Any) -> Any:
    return builder.cttz(bits, cgutils.false_bit)


@_primitive(lambda condition, a, b: a)
def pick(context: Any, builder: Any, kinds: Any, condition: Any, a: Any, b: Any) -> Any:
    """`a if condition else b`, without a branch to mispredict."""
    choice = builder.select(condition, a, context.cast(builder, b, kinds[2], kinds[1]))
    choice.set_metadata("unpredictable", builder.module.add_metadata([]))
    return choice


@_primitive(lambda raw, at, kind: types.int64)
def read_unsigned(context: Any, builder: Any, kinds: Any, raw: Any, at: Any, kind: Any) -> Any:
    """The integer of type `kind` that starts at byte `at`."""
    bits = kinds[2].instance_type.bitwidth
    pointer = _address(context, builder, kinds[0], raw, at, bits // 8)
    value = builder.load(builder.bitcast(pointer, ir.IntType(bits).as_pointer()), align=1)
    return builder.zext(value, _I64)


@_primitive(lambda array, at: types.none)
def prefetch(context: Any, builder: Any, kinds: Any, array: Any, at: Any) -> Any:
    """Asks for `array[at]` to be cached; any index is harmless."""
    pointer = builder.gep(context.make_array(kinds[0])(context, builder, array).data, [at])
    pointer = builder.bitcast(pointer, cgutils.voidptr_t)
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, _I32(0), _I32(3), _I32(1))
    return context.get_dummy_value()


@_primitive(lambda a, b, c: types.float64)
def fused_multiply_add(context: Any, builder: Any, kinds: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c` rounded once, and so the same on every CPU."""
    return builder.fma(a, b, c)
