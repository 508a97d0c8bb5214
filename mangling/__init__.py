"""Read and write TensorFlow's MLIR attributes and constants, byte for byte, without TensorFlow.

`find_constants` gives a dump's constants as arrays, `demangle` reads one mangled string, and the
`mangle_*` functions write one. `python -m mangling` makes a whole dump readable.
"""

from ._attributes import (
    demangle,
    demangle_attribute_name,
    demangle_dtype,
    demangle_shape,
    demangle_tensor,
    get_mangled_kind,
    is_mangled_attribute_name,
    mangle_attribute_name,
    mangle_dtype,
    mangle_shape,
    mangle_tensor,
)
from ._constants import Constant, find_constants
from ._dtypes import DataType
from ._errors import ManglingError
from ._kinds import MangledKind
from ._messages import Tensor, TensorShape
from ._mlir import MangledString, find_mangled
from ._public import publish as _publish

__all__ = [
    "Constant",
    "DataType",
    "MangledKind",
    "MangledString",
    "ManglingError",
    "Tensor",
    "TensorShape",
    "demangle",
    "demangle_attribute_name",
    "demangle_dtype",
    "demangle_shape",
    "demangle_tensor",
    "find_constants",
    "find_mangled",
    "get_mangled_kind",
    "is_mangled_attribute_name",
    "mangle_attribute_name",
    "mangle_dtype",
    "mangle_shape",
    "mangle_tensor",
]

for _name in __all__:
    _publish(globals()[_name])
