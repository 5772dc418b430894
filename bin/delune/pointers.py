"""What kernels can do with an address, which they hold as `intp`."""

from typing import Any

from llvmlite import ir
from numba import intc, intp, types, uint64
from numba.extending import intrinsic


def _as_pointer(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], context.get_value_type(types.voidptr))

    return types.voidptr(intp), generate


def _word_at(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(builder.inttoptr(values[0], ir.IntType(64).as_pointer()), align=1)

    return uint64(intp), generate


def _call_at(_: Any, function: Any, first: Any, second: Any, third: Any, fourth: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(context.get_value_type(intc), [value.type for value in values[1:]])
        return builder.call(builder.inttoptr(values[0], kind.as_pointer()), values[1:])

    return intc(intp, intp, intp, intp, intp), generate


as_pointer: Any = intrinsic(_as_pointer)  # to what `numba.carray` takes
word_at: Any = intrinsic(_word_at)  # Eight bytes, wherever they start. The first is the lowest, on x86 and on Arm.
call_at: Any = intrinsic(_call_at)  # A C function that takes four pointers and returns an int.
