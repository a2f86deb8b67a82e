"""Makes `import mindspore` and `import paddle` give the packages of those names under this one."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

from refluent.compat.unsupported import PREFIX, not_supported, public_name

FRAMEWORKS = ("mindspore", "paddle")


def _is_framework(name: str) -> bool:
    return name.partition(".")[0] in FRAMEWORKS


class _Aliases:
    """A finder and a loader. A module is loaded once, under its own name, and known by both."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        public = public_name(name)
        if not _is_framework(public):
            return None
        is_new = "." in public and PREFIX + public not in sys.modules
        if is_new and PathFinder.find_spec(PREFIX + public, path) is None:
            # `from package import name` ends here too, and so shows this message.
            raise ModuleNotFoundError(not_supported(public), name=public)
        return ModuleSpec(name, self) if name == public else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """Python makes an empty module, which `exec_module` replaces."""

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(PREFIX + module.__name__)


_ALIASES = _Aliases()


def install() -> None:
    """From now on, `mindspore` and `paddle` are Refluent's layers, even if they are installed."""
    for name in FRAMEWORKS:
        module = sys.modules.get(name)
        if module is not None and module.__name__ != PREFIX + name:
            raise RuntimeError(f"`{name}` is imported already; call `install()` before that")
    if _ALIASES not in sys.meta_path:
        sys.meta_path.insert(0, _ALIASES)


def uninstall() -> None:
    """Undoes `install` for later imports."""
    if _ALIASES in sys.meta_path:
        sys.meta_path.remove(_ALIASES)
        for name in list(filter(_is_framework, sys.modules)):
            del sys.modules[name]
