"""A vector of float32 for Numba, as wide as the processor's registers.

Numba vectorises arithmetic by itself, but it reads ``signal[index]`` one value at a time, and that is
most of delay-and-sum. Neighbouring pixels need neighbouring samples, so `pick` loads one window of
them and permutes it in a register. A processor without AVX2 reads them one by one instead.
The functions here work inside compiled code alone, and check no bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, overload, register_model

_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
PERMUTES = "+avx2" in _FEATURES
WIDTH = 16 if "+avx512f" in _FEATURES else 8
_PERMUTE = "llvm.x86.avx512.permvar.sf.512" if WIDTH == 16 else "llvm.x86.avx2.permps"

_INDEX = ir.IntType(32)
_FLOATS, _INDICES = ir.VectorType(ir.FloatType(), WIDTH), ir.VectorType(_INDEX, WIDTH)

Vector = Any
_intrinsic: Any = intrinsic  # Callers do not pass the typing context that the definitions take.


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(f"Vector{WIDTH}")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


_VECTOR = _VectorType()


def _lanes(builder: Any, kind: Any, value_of: Callable[[Any], Any]) -> Any:
    vector = kind(ir.Undefined)
    for lane in map(_INDEX, range(WIDTH)):
        vector = builder.insert_element(vector, value_of(lane), lane)
    return vector


def _as_vector(context: Any, builder: Any, value: Any, numba_type: Any) -> Any:
    if numba_type == _VECTOR:
        return value
    number = context.cast(builder, value, numba_type, types.float32)
    return _lanes(builder, _FLOATS, lambda lane: number)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Return where entry ``values[1]`` of the array ``values[0]`` is, counted through all its axes."""
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.gep(data, [context.cast(builder, values[1], signature.args[1], types.intp)])


def _load(builder: Any, address: Any) -> Any:
    return builder.load(builder.bitcast(address, _FLOATS.as_pointer()), align=4)


def _call(builder: Any, name: str, *values: Any) -> Any:
    kind = ir.FunctionType(_FLOATS, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def _lane_wise(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Return the typing of an operation on vectors, in which a number stands for a vector of it."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(
            builder,
            *(_as_vector(context, builder, *pair) for pair in zip(values, signature.args, strict=True)),
        )

    return lambda *arguments: (_VECTOR(*arguments), generate)


def _unary(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda context, a: _lane_wise(emit)(a))


def _binary(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda context, a, b: _lane_wise(emit)(a, b))


def _register(symbol: Any, instruction: str) -> None:
    apply = _binary(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"]))
    overload(symbol)(lambda a, b: (lambda a, b: apply(a, b)) if _VECTOR in (a, b) else None)


_register(operator.add, "fadd")
_register(operator.sub, "fsub")
_register(operator.mul, "fmul")
_register(operator.truediv, "fdiv")

filled = _unary(lambda builder, a: a)
sqrt = _unary(lambda builder, a: _call(builder, f"llvm.sqrt.v{WIDTH}f32", a))
floor = _unary(lambda builder, a: _call(builder, f"llvm.floor.v{WIDTH}f32", a))
minimum = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
maximum = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))


def _choice(comparison: str) -> Any:
    choose = _lane_wise(lambda builder, a, b, *sides: builder.select(builder.fcmp_ordered(comparison, a, b), *sides))
    return intrinsic(lambda context, a, b, then, otherwise: choose(a, b, then, otherwise))


if_at_most, if_equal = _choice("<="), _choice("==")


@_intrinsic
def load(context: Any, array: Any, start: Any) -> Any:
    """Return `WIDTH` values of a contiguous array, from its flat index `start`."""
    return _VECTOR(array, start), lambda context, builder, *call: _load(builder, _address(context, builder, *call))


@_intrinsic
def store(context: Any, array: Any, start: Any, vector: Any) -> Any:
    """Write a vector where `load` reads it."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values)
        builder.store(values[2], builder.bitcast(address, _FLOATS.as_pointer()), align=4)

    return types.none(array, start, vector), generate


@_intrinsic
def pick(context: Any, array: Any, start: Any, offsets: Any) -> Any:
    """Return ``array.flat[start + offsets]``. Where `PERMUTES`, offsets count modulo `WIDTH`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, offsets = _address(context, builder, signature, values), builder.fptosi(values[2], _INDICES)
        if not PERMUTES:
            return _lanes(
                builder,
                _FLOATS,
                lambda lane: builder.load(builder.gep(address, [builder.extract_element(offsets, lane)])),
            )
        return _call(builder, _PERMUTE, _load(builder, address), offsets)

    return _VECTOR(array, start, offsets), generate


@_intrinsic
def add_shares(context: Any, sums: Any, place: Any, values: Any, start: Any, shares: Any, at: Any, planes: Any) -> Any:
    """Add twice as many `values` to `sums` as the tuple `planes` is long: each half times one of two `shares`."""
    half = len(planes)

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> None:
        target, source, pair = (
            builder.bitcast(
                _address(context, builder, types.none(*signature.args[n:]), given[n:]),
                ir.VectorType(ir.FloatType(), count).as_pointer(),
            )
            for n, count in ((0, 2 * half), (2, 2 * half), (4, 2))
        )
        both = builder.load(pair, align=4)
        spread = builder.shuffle_vector(both, both, ir.VectorType(_INDEX, 2 * half)([0] * half + [1] * half))
        added = builder.fmul(builder.load(source, align=4), spread, flags=["contract"])
        builder.store(builder.fadd(builder.load(target, align=4), added, flags=["contract"]), target, align=4)

    return types.none(sums, place, values, start, shares, at, planes), generate
