"""All that dasksim knows of Numba's insides, for which pyproject.toml caps Numba's version.

Three things need them: a cache of our own, the types of lanes and pointers, and the checked mode.
"""

import ctypes
import operator
import pickle
import sys
from collections.abc import Callable
from typing import Any, Protocol

import llvmlite
import numba
from llvmlite import ir
from numba.core import (
    boxing,
    caching,
    cgutils,
    codegen,
    compiler,
    config,
    pythonapi,
    serialize,
    types,
)
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from dasksim.jit.bounds import CHECKED, LINE, extent

__all__ = ["ir", "types"]

CODE = sys._getframe().f_code
CPU_FEATURES: str = (
    codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
)
_WORD = ir.IntType(64)


# Dispatchers


class CacheStorage(Protocol):
    """Where the compiled forms of one function are kept."""

    def read(self, key: tuple[Any, ...]) -> bytes | None: ...
    def write(self, key: tuple[Any, ...], compiled: bytes) -> None: ...


class _Cache(caching.NullCache):  # type: ignore[misc]
    def __init__(self, storage: CacheStorage) -> None:
        self._storage = storage

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        if compiled := self._storage.read(_key(signature, context.codegen())):
            return compiler.CompileResult._rebuild(context, *pickle.loads(compiled))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if not compiled.library.has_dynamic_globals:
            key = _key(signature, compiled.codegen)
            self._storage.write(key, serialize.dumps(compiled._reduce()))


def _key(signature: Any, generator: Any) -> tuple[Any, ...]:
    """All but the function that decides what is compiled."""
    versions = numba.__version__, llvmlite.__version__
    settings = int(config.OPT), config.BOUNDSCHECK, generator.magic_tuple()
    return str(signature), _tuple_classes(signature), versions, settings


def _tuple_classes(members: Any) -> tuple[Any, ...]:
    """The classes of named tuples, since a type's name leaves out the order of their fields."""
    tuples = (member for member in members if isinstance(member, types.BaseTuple))
    return tuple((getattr(each, "instance_class", None), _tuple_classes(each)) for each in tuples)


def cached_dispatcher(function: Callable[..., Any], storage: CacheStorage, **flags: Any) -> Any:
    """A compiled function for calls from Python, which is kept in ``storage``."""
    dispatcher = numba.njit(**flags, no_cfunc_wrapper=True)(function)
    dispatcher._cache = _Cache(storage)
    return dispatcher


def inner_dispatcher(function: Callable[..., Any], **flags: Any) -> Any:
    """A compiled function for calls from compiled code, which counts no references."""
    wrappers = {"no_cfunc_wrapper": True, "no_cpython_wrapper": True}
    dispatcher = numba.njit(**flags, **wrappers, _nrt=False)(function)
    resolve = dispatcher.get_call_template

    def resolve_widened(arguments: Any, keywords: Any) -> Any:
        # Numba would compile it again for every integer constant and integer width.
        plain = map(types.unliteral, arguments)
        return resolve(tuple(types.int64 if t == types.int32 else t for t in plain), keywords)

    dispatcher.get_call_template = resolve_widened
    return dispatcher


# Lanes, and operations that write LLVM's instructions


class LanesType(types.Type):  # type: ignore[misc]
    """One cache line of values, as an LLVM vector."""

    def __init__(self, dtype: Any, count: int | None = None) -> None:
        self.dtype = dtype
        self.count = count or 8 * LINE // dtype.bitwidth
        self.floating = isinstance(dtype, types.Float)
        super().__init__(f"lanes({dtype} x {self.count})")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def operation(typer: Callable[..., Any]) -> Callable[..., Any]:
    """Make an intrinsic from a function of argument types that returns (type, code writer)."""
    built: Callable[..., Any] = intrinsic(typer)
    return built


def define(symbol: Any, typer: Any, write: Any, *operand_types: tuple[Any, ...]) -> None:
    """Give an operator a meaning for each combination of operand types."""
    type_callable(symbol)(lambda context: typer)
    for operands in operand_types:
        lower_builtin(symbol, *operands)(write)


def call_llvm(builder: Any, name: str, result: Any, *values: Any) -> Any:
    """Call the LLVM intrinsic ``name``, overloaded on the type of the first value."""
    vector = values[0].type
    full_name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}"
    prototype = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, prototype, full_name)
    return builder.call(function, values)


# Pointers. A checked one is (address, its buffer's first byte, its buffer's size). LLVM cannot
# load from that, so an operation that goes round `address_of` fails to compile when checked.


class _CheckedPointer(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"checked({dtype}*)")


@register_model(_CheckedPointer)
class _CheckedPointerModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, pointer: _CheckedPointer) -> None:
        bounds = [("first", types.int64), ("size", types.int64)]
        super().__init__(manager, pointer, [("address", types.CPointer(pointer.dtype)), *bounds])


PointerType: Any = _CheckedPointer if CHECKED else types.CPointer
_BUFFER_FIELD = 3  # an array's MemInfo holds its buffer's address in this word, then its size


def pointer_to(context: Any, builder: Any, array_type: Any, value: Any) -> Any:
    """The pointer to an array's first value."""
    array = context.make_array(array_type)(context, builder, value)
    if not CHECKED:
        return array.data
    pointer = context.make_helper(builder, _CheckedPointer(array_type.dtype))
    pointer.address, pointer.first = array.data, builder.ptrtoint(array.data, _WORD)
    pointer.size = builder.mul(array.nitems, array.itemsize)
    with builder.if_then(cgutils.is_not_null(builder, array.meminfo)):  # a constant has none
        words = builder.bitcast(array.meminfo, _WORD.as_pointer())
        pointer.first = builder.load(builder.gep(words, [_WORD(_BUFFER_FIELD)]))
        pointer.size = builder.load(builder.gep(words, [_WORD(_BUFFER_FIELD + 1)]))
    return pointer._getvalue()


def moved(builder: Any, pointer: Any, count: Any) -> Any:
    """The pointer ``count`` values further on."""
    if not CHECKED:
        return builder.gep(pointer, [count])
    return builder.insert_value(pointer, builder.gep(builder.extract_value(pointer, 0), [count]), 0)


def recast(context: Any, builder: Any, value: Any, result: Any) -> Any:
    """A pointer, lanes or a scalar as another type with the same bits."""
    target = context.get_value_type(result)
    if not isinstance(result, _CheckedPointer):
        return builder.bitcast(value, target)
    address, *bounds = cgutils.unpack_tuple(builder, value, 3)
    fields = [builder.bitcast(address, target.elements[0]), *bounds]
    return cgutils.make_anonymous_struct(builder, fields)


def address_of(context: Any, builder: Any, pointer: Any, index: Any, accessed: Any) -> Any:
    """The address for reading or writing a value of the type ``accessed`` at ``pointer[index]``."""
    address, content = moved(builder, pointer, index), context.get_data_type(accessed)
    if CHECKED:
        address, first, size = cgutils.unpack_tuple(builder, address, 3)
        offset = builder.sub(builder.ptrtoint(address, _WORD), first)
        last = builder.sub(size, _WORD(context.get_abi_sizeof(content)))
        before = builder.icmp_signed("<", offset, _WORD(0))
        beyond = builder.icmp_signed(">", offset, last)
        with cgutils.if_unlikely(builder, builder.or_(before, beyond)):
            place = f"{context.fndesc.modname}.{context.fndesc.qualname}"
            message = f"{place} reads or writes {accessed} outside its buffer"
            context.call_conv.return_user_exc(builder, IndexError, (message,))
    return builder.bitcast(address, content.as_pointer())


def _item_address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    index = context.cast(builder, values[1], signature.args[1], types.int64)
    return address_of(context, builder, values[0], index, signature.args[0].dtype)


def _get_item(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    address = _item_address(context, builder, signature, values)
    return context.unpack_value(builder, signature.return_type, address)


def _set_item(context: Any, builder: Any, signature: Any, values: Any) -> None:
    dtype = signature.args[0].dtype
    value = context.cast(builder, values[2], signature.args[2], dtype)
    context.pack_value(builder, dtype, value, _item_address(context, builder, signature, values))


def record_extent(array: Any, meminfo: int) -> None:
    """Note an argument's buffer in its MemInfo, which all views that a kernel takes of it share."""
    (ctypes.c_int64 * 2).from_address(meminfo + 8 * _BUFFER_FIELD)[:] = extent(array)  # type: ignore[call-overload]


def _unbox_with_extent(array_type: Any, array: Any, unboxer: Any) -> Any:
    builder, python = unboxer.builder, unboxer.pyapi
    native = boxing.unbox_array(array_type, array, unboxer)
    with builder.if_then(builder.not_(native.is_error)):
        meminfo = unboxer.context.make_helper(builder, array_type, native.value).meminfo
        number = python.long_from_ssize_t(builder.ptrtoint(meminfo, _WORD))
        record = python.unserialize(python.serialize_object(record_extent))
        for reference in python.call_function_objargs(record, [array, number]), record, number:
            python.decref(reference)
    return native


if CHECKED:
    pythonapi._unboxers.functions[types.Array] = _unbox_with_extent
    define(
        operator.getitem,
        lambda start, index: start.dtype if isinstance(start, _CheckedPointer) else None,
        _get_item,
        (_CheckedPointer, types.Integer),
    )
    define(
        operator.setitem,
        lambda start, index, value: types.none if isinstance(start, _CheckedPointer) else None,
        _set_item,
        (_CheckedPointer, types.Integer, types.Any),
    )
