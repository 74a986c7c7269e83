"""A hint to the processor. In a large network a cascade mostly waits for memory."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

READ, KEEP_CLOSE, DATA = (ir.IntType(32)(flag) for flag in (0, 3, 1))


def _prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """In compiled code, start fetching `array[index]`. An index beyond the end does no harm."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, READ.type, READ.type, READ.type])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [address, READ, KEEP_CLOSE, DATA])

    return types.void(array, types.intp), generate


prefetch: Any = intrinsic(_prefetch)
