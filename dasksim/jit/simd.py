"""Pointers and 512-bit vectors for kernels.

LLVM's vectoriser gives up on an argmin and pays for scalar remainders on short rows, so the
hot loops say what they mean in *lanes*: 8 values of 64 bits or 16 of 32. LLVM splits them on
processors with narrower registers. Lanes take ``+ - * / & | << >>`` and comparisons, with
each other or with a scalar on either side. Only the checked mode tests bounds, in
`address_of`, which every operation that reads or writes memory must call.
"""

import operator
import sys
from collections.abc import Callable
from typing import Any, TypeAlias

from dasksim.jit.internals import (
    CPU_FEATURES,
    LanesType,
    PointerType,
    address_of,
    call_llvm,
    define,
    ir,
    moved,
    operation,
    pointer_to,
    recast,
    types,
)

Pointer: TypeAlias = Any
Lanes: TypeAlias = Any
Operation: TypeAlias = Callable[..., Any]

CODE = sys._getframe().f_code
#: Whether one register holds all the lanes.
WIDE_REGISTERS = "+avx512f" in CPU_FEATURES

_INDEX = ir.IntType(32)


def _spread(context: Any, builder: Any, value: Any, given: Any, lanes: LanesType) -> Any:
    """``value`` as lanes: a scalar is converted and repeated."""
    if isinstance(given, LanesType):
        return value
    empty = ir.Constant(context.get_value_type(lanes), ir.Undefined)
    first = builder.insert_element(
        empty, context.cast(builder, value, given, lanes.dtype), _INDEX(0)
    )
    return builder.shuffle_vector(first, empty, ir.VectorType(_INDEX, lanes.count)(None))


def _common(*operands: Any) -> Any:
    """The one lanes type among operands that may also be scalars."""
    found = {operand for operand in operands if isinstance(operand, LanesType)}
    return found.pop() if len(found) == 1 else None


def _operands(context: Any, builder: Any, given: Any, values: Any) -> list[Any]:
    lanes = _common(*given)
    return [_spread(context, builder, *pair, lanes) for pair in zip(values, given, strict=True)]


def _overload(symbol: Any, write: Callable[..., Any], compares: bool = False) -> None:
    """Give lanes a binary operator; ``write(builder, floating, left, right)`` emits it."""

    def typer(left: Any, right: Any) -> Any:
        lanes = _common(left, right)
        return LanesType(types.boolean, lanes.count) if lanes and compares else lanes

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = _operands(context, builder, signature.args, values)
        return write(builder, _common(*signature.args).floating, *operands)

    pairs = (LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType)
    define(symbol, typer, lower, *pairs)


def _arithmetic(integer: str, floating: str) -> Callable[..., Any]:
    return lambda builder, real, x, y: getattr(builder, floating if real else integer)(x, y)


def _comparison(sign: str) -> Callable[..., Any]:
    def write(builder: Any, real: bool, x: Any, y: Any) -> Any:
        return (builder.fcmp_ordered if real else builder.icmp_signed)(sign, x, y)

    return write


for _name, _instructions in {
    "add": ("add", "fadd"),
    "sub": ("sub", "fsub"),
    "mul": ("mul", "fmul"),
    "truediv": ("", "fdiv"),
    "and": ("and_", ""),
    "or": ("or_", ""),
    "xor": ("xor", ""),
    "lshift": ("shl", ""),
    "rshift": ("ashr", ""),
}.items():
    _overload(getattr(operator, f"__{_name}__"), _arithmetic(*_instructions))
    _overload(getattr(operator, f"__i{_name}__"), _arithmetic(*_instructions))
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _overload(getattr(operator, _name), _comparison(_sign), compares=True)


@operation
def pointer(typing: Any, array: Any) -> Any:
    """The address of a contiguous array's first value. The caller keeps the array alive."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return pointer_to(context, builder, array, values[0])

    return (PointerType(array.dtype)(array), write) if array.layout == "C" else None


@operation
def advance(typing: Any, start: Any, count: Any) -> Any:
    """The pointer ``count`` values further on."""
    return start(start, types.int64), lambda c, builder, s, v: moved(builder, *v)


@operation
def reinterpret(typing: Any, value: Any, dtype: Any) -> Any:
    """A pointer, lanes or scalar with the same bits and another element type."""
    result = element = dtype.instance_type
    if isinstance(value, PointerType | LanesType):
        result = type(value)(element)

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return recast(context, builder, values[0], result)

    return result(value, dtype), write


@operation
def load(typing: Any, start: Any, index: Any) -> Any:
    """The lanes that begin at ``start[index]``."""
    lanes = LanesType(start.dtype)

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(address_of(context, builder, values[0], values[1], lanes), align=1)

    return lanes(start, types.int64), write


@operation
def store(typing: Any, start: Any, index: Any, value: Any) -> Any:
    """Write lanes, or a scalar in every lane, from ``start[index]`` on."""
    lanes = LanesType(start.dtype)

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = _spread(context, builder, values[2], value, lanes)
        builder.store(vector, address_of(context, builder, values[0], values[1], lanes), align=1)

    return types.void(start, types.int64, value), write


@operation
def transpose(typing: Any, source: Any, source_stride: Any, target: Any, target_stride: Any) -> Any:
    """Copy a square of 8 x 8 values of 64 bits, with its rows as columns."""
    lanes = LanesType(source.dtype)

    def write(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def row(start: Any, stride: Any, i: int) -> Any:
            return address_of(context, builder, start, builder.mul(stride, stride.type(i)), lanes)

        square = [builder.load(row(values[0], values[1], i), align=1) for i in range(8)]
        picks = ([first + i // 2 + i % 2 * 8 for i in range(8)] for first in (0, 4))
        masks = [ir.VectorType(_INDEX, 8)(pick) for pick in picks]
        for _ in range(3):  # three perfect shuffles transpose a square of side 2 ** 3
            halves = zip(square[:4], square[4:], strict=True)
            square = [builder.shuffle_vector(*pair, mask) for pair in halves for mask in masks]
        for i, column in enumerate(square):
            builder.store(column, row(values[2], values[3], i), align=1)

    return types.void(source, types.int64, target, types.int64), write


@operation
def splat(typing: Any, value: Any) -> Any:
    """One scalar in every lane."""
    lanes = LanesType(types.unliteral(value))
    return lanes(value), lambda context, builder, s, v: _spread(
        context, builder, v[0], value, lanes
    )


@operation
def lane_numbers(typing: Any, dtype: Any) -> Any:
    """0, 1, 2, ... as lanes."""
    lanes = LanesType(dtype.instance_type)
    return lanes(dtype), lambda c, b, s, v: c.get_value_type(lanes)(list(range(lanes.count)))


@operation
def narrow(typing: Any, low: Any, high: Any) -> Any:
    """Two sets of float64 lanes as one of float32."""
    lanes = LanesType(types.float32)

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        both = builder.shuffle_vector(*values, ir.VectorType(_INDEX, 16)(list(range(16))))
        return builder.fptrunc(both, context.get_value_type(lanes))

    return lanes(low, high), write


@operation
def pair_sums(typing: Any, low: Any, high: Any) -> Any:
    """The sums of neighbouring lanes: those of ``low``, then those of ``high``."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        picks = (list(range(first, 2 * low.count, 2)) for first in (0, 1))
        masks = (ir.VectorType(_INDEX, low.count)(pick) for pick in picks)
        return builder.fadd(*(builder.shuffle_vector(*values, mask) for mask in masks))

    return low(low, high), write


@operation
def select(typing: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """``chosen`` in the lanes where ``mask`` holds, ``other`` elsewhere."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(values[0], *_operands(context, builder, (chosen, other), values[1:]))

    return _common(chosen, other)(mask, chosen, other), write


@operation
def bits(typing: Any, mask: Any) -> Any:
    """A mask as an integer with one bit for each lane."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(mask.count)), ir.IntType(64))

    return types.int64(mask), write


@operation
def lowest_bit(typing: Any, value: Any) -> Any:
    """The position of the lowest set bit of an integer."""
    return types.int64(types.int64), lambda c, builder, s, v: builder.cttz(v[0], ir.IntType(1)(0))


@operation
def fma(typing: Any, x: Any, y: Any, z: Any) -> Any:
    """``x * y + z``, in one instruction where the processor has it."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = _operands(context, builder, signature.args, values)
        return call_llvm(builder, "fmuladd", operands[0].type, *operands)

    return _common(x, y, z)(x, y, z), write


def _lanewise(name: str) -> Operation:
    def typer(typing: Any, x: Any) -> Any:
        return x(x), lambda c, builder, s, v: call_llvm(builder, name, v[0].type, v[0])

    return operation(typer)


def _pick(builder: Any, sign: str, real: bool, x: Any, y: Any) -> Any:
    # A compare and select is one instruction; llvm.minnum would add its rules for NaN.
    return builder.select(_comparison(sign)(builder, real, x, y), x, y)


def _extreme(sign: str) -> Operation:
    def typer(typing: Any, x: Any, y: Any) -> Any:
        lanes = _common(x, y)

        def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            operands = _operands(context, builder, signature.args, values)
            return _pick(builder, sign, lanes.floating, *operands)

        return lanes(x, y), write

    return operation(typer)


def _across(combine: Callable[..., Any]) -> Operation:
    """Reduce lanes to a scalar by halving, which fixes the order of a floating-point sum."""

    def typer(typing: Any, x: Any) -> Any:
        def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            vector = values[0]
            while (half := vector.type.count // 2) > 0:
                picks = (list(range(start, start + half)) for start in (0, half))
                halves = [
                    builder.shuffle_vector(vector, vector, ir.VectorType(_INDEX, half)(pick))
                    for pick in picks
                ]
                vector = combine(builder, x.floating, *halves)
            return builder.extract_element(vector, _INDEX(0))

        return x.dtype(x), write

    return operation(typer)


sqrt, absolute, popcount = _lanewise("sqrt"), _lanewise("fabs"), _lanewise("ctpop")
minimum, maximum = _extreme("<"), _extreme(">")
total = _across(_arithmetic("add", "fadd"))
least = _across(lambda builder, *operands: _pick(builder, "<", *operands))
greatest = _across(lambda builder, *operands: _pick(builder, ">", *operands))
