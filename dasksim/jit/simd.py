"""Pointers and 512-bit vectors for kernels.

LLVM's vectoriser gives up on an argmin and pays for scalar remainders on short rows, so the
hot loops say what they mean in *lanes*: 8 values of 64 bits or 16 of 32. LLVM splits them on
processors with narrower registers. Lanes take ``+ - * / & | << >>`` and comparisons, with
each other or with a scalar on either side. Nothing here checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba.core import cgutils, codegen, config, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Pointer: TypeAlias = Any
Lanes: TypeAlias = Any
Operation: TypeAlias = Callable[..., Any]

_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
#: Whether one register holds all the lanes.
WIDE_REGISTERS = "+avx512f" in _FEATURES

_BITS = 512
_INDEX = ir.IntType(32)


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, count: int | None = None) -> None:
        self.dtype = dtype
        self.count = count or _BITS // dtype.bitwidth
        self.floating = isinstance(dtype, types.Float)
        super().__init__(f"lanes({dtype} x {self.count})")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: _LanesType) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def _operation(typer: Callable[..., Any]) -> Operation:
    """Make an intrinsic from a function of argument types that returns (type, code writer)."""
    built: Operation = intrinsic(typer)
    return built


def _spread(context: Any, builder: Any, value: Any, given: Any, lanes: _LanesType) -> Any:
    """``value`` as lanes: a scalar is converted and repeated."""
    if isinstance(given, _LanesType):
        return value
    empty = ir.Constant(context.get_value_type(lanes), ir.Undefined)
    first = builder.insert_element(
        empty, context.cast(builder, value, given, lanes.dtype), _INDEX(0)
    )
    return builder.shuffle_vector(first, empty, ir.VectorType(_INDEX, lanes.count)(None))


def _common(*operands: Any) -> Any:
    """The one lanes type among operands that may also be scalars."""
    found = {operand for operand in operands if isinstance(operand, _LanesType)}
    return found.pop() if len(found) == 1 else None


def _operands(context: Any, builder: Any, given: Any, values: Any) -> list[Any]:
    lanes = _common(*given)
    return [_spread(context, builder, *pair, lanes) for pair in zip(values, given, strict=True)]


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    """Call the LLVM intrinsic ``name``, overloaded on the type of the first value."""
    vector = values[0].type
    full_name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}"
    prototype = ir.FunctionType(result, [value.type for value in values])
    return builder.call(
        cgutils.get_or_insert_function(builder.module, prototype, full_name), values
    )


def _overload(symbol: Any, write: Callable[..., Any], compares: bool = False) -> None:
    """Give lanes a binary operator; ``write(builder, floating, left, right)`` emits it."""

    def typer(left: Any, right: Any) -> Any:
        lanes = _common(left, right)
        return _LanesType(types.boolean, lanes.count) if lanes and compares else lanes

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = _operands(context, builder, signature.args, values)
        return write(builder, _common(*signature.args).floating, *operands)

    type_callable(symbol)(lambda context: typer)
    for pair in (_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType):
        lower_builtin(symbol, *pair)(lower)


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


@_operation
def pointer(typing: Any, array: Any) -> Any:
    """The address of a contiguous array's first value. The caller keeps the array alive."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.make_array(array)(context, builder, values[0]).data

    return (types.CPointer(array.dtype)(array), write) if array.layout == "C" else None


@_operation
def advance(typing: Any, start: Any, count: Any) -> Any:
    """The pointer ``count`` values further on."""
    return start(start, types.int64), lambda c, builder, s, v: builder.gep(v[0], [v[1]])


@_operation
def reinterpret(typing: Any, value: Any, dtype: Any) -> Any:
    """A pointer, lanes or scalar with the same bits and another element type."""
    result = element = dtype.instance_type
    if isinstance(value, types.CPointer | _LanesType):
        result = type(value)(element)

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(result))

    return result(value, dtype), write


def _lanes_address(context: Any, builder: Any, lanes: _LanesType, values: Any) -> Any:
    address = builder.gep(values[0], [values[1]])
    return builder.bitcast(address, context.get_value_type(lanes).as_pointer())


@_operation
def load(typing: Any, start: Any, index: Any) -> Any:
    """The lanes that begin at ``start[index]``."""
    lanes = _LanesType(start.dtype)

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_lanes_address(context, builder, lanes, values), align=1)

    return lanes(start, types.int64), write


@_operation
def store(typing: Any, start: Any, index: Any, value: Any) -> Any:
    """Write lanes, or a scalar in every lane, from ``start[index]`` on."""
    lanes = _LanesType(start.dtype)

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = _spread(context, builder, values[2], value, lanes)
        builder.store(vector, _lanes_address(context, builder, lanes, values), align=1)

    return types.void(start, types.int64, value), write


@_operation
def splat(typing: Any, value: Any) -> Any:
    """One scalar in every lane."""
    lanes = _LanesType(types.unliteral(value))
    return lanes(value), lambda context, builder, s, v: _spread(
        context, builder, v[0], value, lanes
    )


@_operation
def lane_numbers(typing: Any, dtype: Any) -> Any:
    """0, 1, 2, ... as lanes."""
    lanes = _LanesType(dtype.instance_type)
    return lanes(dtype), lambda c, b, s, v: c.get_value_type(lanes)(list(range(lanes.count)))


@_operation
def narrow(typing: Any, low: Any, high: Any) -> Any:
    """Two sets of float64 lanes as one of float32."""
    lanes = _LanesType(types.float32)

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        both = builder.shuffle_vector(*values, ir.VectorType(_INDEX, 16)(list(range(16))))
        return builder.fptrunc(both, context.get_value_type(lanes))

    return lanes(low, high), write


@_operation
def pair_sums(typing: Any, low: Any, high: Any) -> Any:
    """The sums of neighbouring lanes: those of ``low``, then those of ``high``."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        picks = (list(range(first, 2 * low.count, 2)) for first in (0, 1))
        masks = (ir.VectorType(_INDEX, low.count)(pick) for pick in picks)
        return builder.fadd(*(builder.shuffle_vector(*values, mask) for mask in masks))

    return low(low, high), write


@_operation
def select(typing: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """``chosen`` in the lanes where ``mask`` holds, ``other`` elsewhere."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(values[0], *_operands(context, builder, (chosen, other), values[1:]))

    return _common(chosen, other)(mask, chosen, other), write


@_operation
def bits(typing: Any, mask: Any) -> Any:
    """A mask as an integer with one bit for each lane."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(mask.count)), ir.IntType(64))

    return types.int64(mask), write


@_operation
def lowest_bit(typing: Any, value: Any) -> Any:
    """The position of the lowest set bit of an integer."""
    return types.int64(types.int64), lambda c, builder, s, v: builder.cttz(v[0], cgutils.false_bit)


@_operation
def fma(typing: Any, x: Any, y: Any, z: Any) -> Any:
    """``x * y + z``, in one instruction where the processor has it."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = _operands(context, builder, signature.args, values)
        return _call(builder, "fmuladd", operands[0].type, *operands)

    return _common(x, y, z)(x, y, z), write


def _lanewise(name: str) -> Operation:
    def typer(typing: Any, x: Any) -> Any:
        return x(x), lambda c, builder, s, v: _call(builder, name, v[0].type, v[0])

    return _operation(typer)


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

    return _operation(typer)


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

    return _operation(typer)


sqrt, absolute, popcount = _lanewise("sqrt"), _lanewise("fabs"), _lanewise("ctpop")
minimum, maximum = _extreme("<"), _extreme(">")
total = _across(_arithmetic("add", "fadd"))
least = _across(lambda builder, *operands: _pick(builder, "<", *operands))
greatest = _across(lambda builder, *operands: _pick(builder, ">", *operands))
