"""Symbols and imports, for each language that has a grammar."""

from textwrap import dedent

import pytest
from ctxstats.runtime.outline import outliner
from ctxstats.runtime.outline.outliner import outline, symbols

PYTHON = """\
    import os, a.b as c
    from ..models import Cart, Item as Thing
    from . import *

    LIMIT = 3

    # Holds items.
    @dataclass
    class Basket(Base):
        async def total(
            self, tax: float
        ) -> int:  # why
            def inner(): ...
            return 1
    """
JAVASCRIPT = """\
    import { a } from "./a.js";
    const b = require("b");
    /** Adds. */
    export const add = (x, y) => x + y;
    export default class Cart {
      total() {
        return import("./lazy.js");
      }
      clear = () => {};
    }
    exports.run = function () {};
    """
TYPESCRIPT = """\
    export * from "./all";
    export interface Shop {
      open(at: Date): void;
    }
    type Id = string;
    enum Size { S }
    export abstract class Till<T> {
      @logged
      ring(x: T): void {}
    }
    """
GO = """\
    package shop

    import (
    \t"fmt"
    \tm "example.com/money"
    )

    // Cart holds items.
    type Cart[T any] struct{}

    func (c *Cart[T]) Total() int {
    \treturn 1
    }

    const A, B = 1, 2
    """
RUST = """\
    use crate::store::{Row, Key};
    mod money;

    /// Holds items.
    #[derive(Debug)]
    pub struct Cart<T>(T);

    impl<T> Cart<T> {
        pub fn total(&self) -> u32 {
            1
        }
    }
    """
JAVA = """\
    import java.util.List;

    public class Cart {
        Cart() {}

        /** Sums. */
        @Override
        public int total(int tax) {
            return 1;
        }
    }
    """
MARKDOWN = """\
    ---
    title: x
    ---
    # Shop #
    ```sh
    # not a heading
    ```
    Prices
    ------
    # Help
    """
CASES = {
    "a.py": (
        PYTHON,
        [
            "5-5 variable LIMIT: LIMIT = 3",
            "7-14 class Basket: class Basket(Base)",
            "10-14 method Basket.total: async def total( self, tax: float ) -> int",
            "13-13 function Basket.total.inner: def inner()",
        ],
        ["os", "a.b", "..models Cart", "..models Item", "."],
    ),
    "a.mjs": (
        JAVASCRIPT,
        [
            '2-2 variable b: const b = require("b")',
            "3-4 function add: export const add = (x, y) =>",
            "5-10 class Cart: export default class Cart",
            "6-8 method Cart.total: total()",
            "9-9 method Cart.clear: clear = () =>",
            "11-11 function run: exports.run = function ()",
        ],
        ["./a.js", "b", "./lazy.js"],
    ),
    "a.ts": (
        TYPESCRIPT,
        [
            "2-4 interface Shop: export interface Shop",
            "3-3 method Shop.open: open(at: Date): void",
            "5-5 type Id: type Id = string",
            "6-6 enum Size: enum Size",
            "7-10 class Till: export abstract class Till<T>",
            "8-9 method Till.ring: ring(x: T): void",
        ],
        ["./all"],
    ),
    "A.TSX": ("const Row = () => <b>é</b>;\n", ["1-1 function Row: const Row = () =>"], []),
    "a.go": (
        GO,
        [
            "8-9 struct Cart: type Cart[T any] struct{}",
            "11-13 method Cart.Total: func (c *Cart[T]) Total() int",
            "15-15 variable A: const A, B = 1, 2",
            "15-15 variable B: const A, B = 1, 2",
        ],
        ["fmt", "example.com/money"],
    ),
    "a.rs": (
        RUST,
        [
            "4-6 struct Cart: pub struct Cart<T>",
            "8-12 impl Cart: impl<T> Cart<T>",
            "9-11 method Cart.total: pub fn total(&self) -> u32",
        ],
        ["crate::store::{Row, Key}", "money"],
    ),
    "A.java": (
        JAVA,
        [
            "3-11 class Cart: public class Cart",
            "4-4 method Cart.Cart: Cart()",
            "6-10 method Cart.total: public int total(int tax)",
        ],
        ["java.util.List"],
    ),
    "a.md": (
        MARKDOWN,
        ["4-9 section Shop: # Shop", "8-9 section Prices: ## Prices", "10-10 section Help: # Help"],
        [],
    ),
    "a.c": ("int main() {}\n", [], []),
}


@pytest.mark.parametrize("path", CASES)
@pytest.mark.parametrize(("start", "ending"), [("", "\n"), ("\ufeff", "\r\n")])
def test_what_a_file_defines_and_imports(path, start, ending):
    text, defined, imported = CASES[path]
    found = outline(path, start + dedent(text).replace("\n", ending))
    assert [
        f"{each.first_line}-{each.last_line} {each.kind} {each.qualified}: {each.signature}"
        for each in found.symbols
    ] == defined
    assert [f"{each.module} {each.member}".strip() for each in found.imports] == imported


@pytest.mark.parametrize("path", CASES)
def test_any_text_gives_symbols_that_lie_within_it(path):
    whole = dedent(CASES[path][0])
    texts = [whole[:cut] for cut in range(0, len(whole), 7)] + ["\0\ud800\r" + whole]
    for text in texts:
        for symbol in symbols(path, text):
            assert 1 <= symbol.first_line <= symbol.last_line <= text.count("\n") + 1


def test_a_syntax_error_leaves_the_symbols_around_it():
    text = "def before(): ...\n\nx = = 1\n\ndef after(): ...\n"
    assert {"before", "after"} <= {symbol.name for symbol in symbols("a.py", text)}


def test_a_character_is_whole_wherever_it_falls():
    names = [f"合计{number}" for number in range(1_500)]
    text = "".join(f"def {name}(): ...\n" for name in names)
    assert [symbol.name for symbol in symbols("a.py", text)] == names


def test_a_long_signature_is_cut_between_words():
    [symbol] = symbols("a.py", f"KEY = [1, '{'k' * 300}']\n")
    assert symbol.signature == "KEY = [1, …"


def test_parsing_stops_when_its_time_is_up(monkeypatch):
    monkeypatch.setattr(outliner, "_MIN_SECONDS", 0.01)
    monkeypatch.setattr(outliner, "_SECONDS_PER_BYTE", 0)
    found = symbols("a.rs", "fn first() {}\n" + "x=1\n" * 400_000 + "fn last() {}\n")
    assert "last" not in [symbol.name for symbol in found]
