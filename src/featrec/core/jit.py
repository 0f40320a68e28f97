"""How every kernel is compiled: lazily, cached on disk, and without the GIL."""

import gc
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from typing import Any, cast

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.compiler_lock import global_compiler_lock
from numba.core.extending import _Intrinsic, is_jitted
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys

# Sums may be reordered and fused, but infinities and NaNs keep their meaning.
_MATH = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "arcp", "nsz"}}
_KERNEL = _MATH | {"nopython": True, "nogil": True, "no_cfunc_wrapper": True, "no_rewrites": True}
_PIECE = _KERNEL | {"no_cpython_wrapper": True, "forceinline": True, "_nrt": False}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Import the pieces and constants that it uses by name, at the top of its file, where `_stamp` finds them."""
    compiled = _Dispatcher(function, targetoptions=dict(_KERNEL))
    with suppress(RuntimeError):  # No cache folder is writable, as in a read-only container.
        compiled._cache = _Cache(function)
    return cast(Function, compiled)


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """A piece of a kernel, never called from Python."""
    _stamp(function.__module__)
    return cast(Function, _Dispatcher(function, targetoptions=dict(_PIECE)))


class _Dispatcher(CPUDispatcher):  # type: ignore[misc]
    """What `numba.njit` makes, but quicker to compile."""

    def get_call_template(self, args: Any, kws: Any) -> Any:
        """Numba would compile a callee again for each constant that it is passed, though LLVM folds them anyway."""
        return super().get_call_template(tuple(map(numba.types.unliteral, args)), kws)

    def compile(self, sig: Any) -> Any:
        """The compiler makes so many objects that the garbage collector would search the whole heap over and over."""
        with global_compiler_lock:
            was_collecting = gc.isenabled()
            gc.disable()
            try:
                return super().compile(sig)
            finally:
                if was_collecting:
                    gc.enable()


@cache
def _stamp(name: str) -> str:
    """A digest of all that a module's kernels are built from. Numba's own covers their file, and misses their callees.

    It is taken while the module is imported, so it describes the code that runs even if the files are then replaced.
    """
    module: Any = sys.modules[name]
    parts = [] if name == __name__ else [_stamp(__name__)]
    for key, value in vars(module).items():
        if (is_jitted(value) or isinstance(value, _Intrinsic)) and value.__module__ != name:
            parts.append(_stamp(value.__module__))
        elif isinstance(value, int | float) or (isinstance(value, type) and issubclass(value, tuple)):
            parts.append(f"{key}={getattr(value, '_fields', value)}")
    return sha256(module.__loader__.get_data(module.__file__) + " ".join(parts).encode()).hexdigest()


class _Cache(FunctionCache):  # type: ignore[misc]
    """Only ever a saving: a file that is damaged, or cannot be written, costs a compilation."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._stamp = _stamp(function.__module__)
        super().__init__(function)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        self._choose_files(sig, target_context.codegen())
        # Numba's own method first imports all that it can compile, which takes a third of a short command's time.
        rtsys.initialize(target_context)
        try:
            return self._load_overload(sig, target_context)
        except Exception:  # Unpickling a damaged file can raise nearly anything.
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        self._choose_files(sig, data.codegen)
        with suppress(OSError):
            self.flush()
            super().save_overload(sig, data)

    def _choose_files(self, sig: Any, codegen: Any) -> None:
        # Numba reuses numbered files and writes its index first, so a failed write would pair new keys with old code.
        version = sha256(f"{self._stamp} {sig} {codegen.magic_tuple()} {numba.__version__}".encode()).hexdigest()[:16]
        self._cache_file = IndexDataCacheFile(self.cache_path, f"{self._impl.filename_base}-{version}", version)
