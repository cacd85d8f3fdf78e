"""Find which of a project's files a path, a module name or an import refers to."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property, lru_cache

from ..outline.outliner import Import, language_of

# A file with one of these stems stands for its folder.
_PACKAGE_FILES = {"__init__", "index", "mod"}
_DEPENDENCIES = re.compile(r"(?:site|dist)-packages/|node_modules/|/lib/python|/rustc/|/pkg/mod/")


class PathResolver:
    def __init__(self, paths: Iterable[str]) -> None:
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        for path in paths:
            self._by_stem[_stem(path)].append(path)

    def at(self, written: str) -> list[str]:
        """Return the files whose paths end most like this one, which may be another machine's."""
        parts = [part for part in written.split("/") if part.strip(".")]
        needed = 2 if _DEPENDENCIES.search(written) else 1
        ends: dict[str, tuple[int, ...]] = {}
        for path in self._by_stem.get(_stem(written), []):
            own = path.split("/")
            shared = _shared_length(own[::-1], parts[::-1])
            if shared >= max(needed, min(2, len(own), len(parts))):
                ends[path] = (shared, shared == len(own))
        return _best_matches(ends)

    def module(self, parts: list[str]) -> list[str]:
        """Return the files for `shop.cart` or `shop.cart.Cart.total`. One word is too little."""
        for length in range(len(parts), 1, -1):
            wanted = parts[length - 1 :: -1]
            ends: dict[str, tuple[int, ...]] = {
                path: (shared,)
                for path in self._by_stem.get(wanted[0], [])
                if f"{wanted[1]}/{wanted[0]}" in path and language_of(path)
                if (shared := _shared_length(_module_parts(path)[::-1], wanted)) > 1
            }
            if ends:
                return _best_matches(ends)
        return []

    def imported(self, importer: str, written: Import) -> list[str]:
        name, folder = written.module, posixpath.dirname(importer)
        if importer.endswith(".go"):
            steps = name.split("/")
            tries = (self._go_packages.get("/".join(steps[n:])) for n in range(1, len(steps)))
            return next(filter(None, tries), [])
        if name.startswith(".") and "/" in name:
            return self._exactly(_module_parts(posixpath.normpath(f"{folder}/{name}")))
        parts = re.findall(r"[\w-]+", f"{name.partition('{')[0]} {written.member}")
        if dots := len(name) - len(name.lstrip(".")):
            is_package = posixpath.basename(importer).partition(".")[0] in _PACKAGE_FILES
            base = _module_parts(importer if is_package else folder)
            return self._nearest(base[: len(base) - dots + 1], parts)
        if importer.endswith(".rs") and parts and parts[0] in ("crate", "super", "self"):
            root = importer.rpartition("src/")[0] + "src"
            base = _module_parts(root if parts[0] == "crate" else importer)
            return self._nearest(base[:-1] if parts[0] == "super" else base, parts[1:])
        return self.module(parts) or self._nearest(_module_parts(folder), parts)

    def _nearest(self, base: list[str], parts: list[str]) -> list[str]:
        tries = (self._exactly(base + parts[:length]) for length in range(len(parts), 0, -1))
        return next(filter(None, tries), [])

    def _exactly(self, module: list[str]) -> list[str]:
        alike = self._by_stem.get(module[-1], []) if module else []
        near = (path for path in alike if path.startswith("/".join(module)))
        return [path for path in near if _module_parts(path) == module and language_of(path)]

    @cached_property
    def _go_packages(self) -> dict[str, list[str]]:
        packages = defaultdict(list)
        for paths in self._by_stem.values():
            for path in paths:
                if path.endswith(".go") and not path.endswith("_test.go"):
                    packages[posixpath.dirname(path)].append(path)
        return packages


@lru_cache(maxsize=30_000)
def _stem(path: str) -> str:
    folder, _, name = path.rpartition("/")
    stem = name.rpartition(".")[0] or name
    return folder.rpartition("/")[2] if stem in _PACKAGE_FILES else stem


def _module_parts(path: str) -> list[str]:
    """Return `shop`, `cart` for `shop/cart.py` and for `shop/cart/index.ts`."""
    parts = (path.rpartition(".")[0] if language_of(path) else path).split("/")
    return [part for part in (parts[:-1] if parts[-1] in _PACKAGE_FILES else parts) if part]


def _shared_length(one: list[str], other: list[str]) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((count for count, (a, b) in pairs if a != b), min(len(one), len(other)))


def _best_matches(ends: dict[str, tuple[int, ...]]) -> list[str]:
    longest = max(ends.values(), default=None)
    return [path for path, end in ends.items() if end == longest]
