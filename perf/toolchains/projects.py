"""Each function gives a project's files and the names of its planted failures."""

from itertools import product

_PARTS = ("cart", "orders", "users", "billing", "search", "stock", "mail", "auth", "tax", "audit")
_VERBS = ("parses", "rejects", "retries", "reports", "caches")
# Passing tests whose names speak of trouble are the trap.
_THINGS = ("error", "empty_input", "failure", "unicode", "timeout", "large_batch")
_CASES = [f"{verb}_{thing}" for verb, thing in product(_VERBS, _THINGS)]
_BROKEN = {("orders", 7), ("search", 19), ("mail", 2), ("tax", 28)}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def _suite(is_broken, path, opening, case, closing=""):
    """Make a test file for each part. In `case`, NAME is a test's name and SUM its 1 + 1."""
    files, planted = {}, []
    for part in _PARTS:
        cases = []
        for number, words in enumerate(_CASES):
            fails = is_broken and (part, number) in _BROKEN
            name = f"{part}_{words}"
            cases.append(case.replace("NAME", name).replace("SUM", "3" if fails else "2"))
            planted += [name] * fails
        text = "\n".join([opening, *cases, closing, ""])
        files[path.replace("PART", part)] = text.replace("PART", part)
    return files, planted


def python(is_broken):
    opening = "import unittest\nclass Test(unittest.TestCase):"
    case = "    def test_NAME(self):\n        self.assertEqual(1 + 1, SUM)"
    return _suite(is_broken, "test_PART.py", opening, case)


def lint(is_broken):
    files, planted = _suite(is_broken, "PART.py", "", "def NAME() -> int:\n    return SUM")
    for name in planted:
        files = {
            path: text.replace(f"{name}() -> int:\n    return 3", f"a() -> int:\n    return {name}")
            for path, text in files.items()
        }
    return files, planted


def jest(is_broken):
    case = "  test('NAME', () => { expect(1 + 1).toBe(SUM) })"
    files, planted = _suite(is_broken, "PART.test.js", "describe('PART', () => {", case, "})")
    return files | {"package.json": "{}"}, planted


def vitest(is_broken):
    return jest(is_broken)


def mocha(is_broken):
    opening = "const it = globalThis.it ?? require('node:test').it"
    case = "it('NAME', () => { require('assert').strictEqual(1 + 1, SUM) })"
    return _suite(is_broken, "PART.test.js", opening, case)


def eslint(is_broken):
    files, planted = _suite(is_broken, "PART.js", "", "if (SUM > 2) NAME();")
    rules = '{"root": true, "rules": {"no-undef": "error", "no-constant-condition": "warn"}}'
    known = {f"{part}_{words}" for part, words in product(_PARTS, _CASES)} - set(planted)
    files = {path: f"/* global {' '.join(known)} */{text}" for path, text in files.items()}
    return files | {".eslintrc.json": rules}, planted


def rust(is_broken):
    case = "#[test]\nfn NAME() { assert_eq!(1 + 1, SUM); }"
    files, planted = _suite(is_broken, "src/PART.rs", "", case)
    files["src/lib.rs"] = "".join(f"mod {part};\n" for part in _PARTS) + "fn never_called() {}\n"
    files["Cargo.toml"] = '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n'
    return files, [*planted, "never_called"]


def go(is_broken):
    case = 'func Test_NAME(t *testing.T) { if 1+1 != SUM { t.Errorf("NAME: got 2") } }'
    files, planted = _suite(is_broken, "PART_test.go", 'package shop\nimport "testing"', case)
    return files | {"go.mod": "module shop\ngo 1.20\n"}, planted


def c(is_broken):
    files, planted = {}, ["never_used"]
    for part, (number, words) in product(_PARTS, enumerate(_CASES)):
        fails = is_broken and (part, number) in _BROKEN
        if fails or number < 10:
            value = f"{part}_undeclared" if fails else "0"
            files[f"{part}_{words}.c"] = f"int {part}_{words}(void) {{\n    return {value};\n}}\n"
            planted += [value] * fails
    files["main.c"] = "int main(void) {\n    int never_used;\n    return 0;\n}\n"
    rule = "shop: $(patsubst %.c,%.o,$(wildcard *.c))\n\t$(CC) -o $@ $^\n"
    return files | {"Makefile": f"CFLAGS = -O2 -Wall -Werror=format-security\n{rule}"}, planted


def cmake(is_broken):
    files, planted = c(is_broken)
    lists = "cmake_minimum_required(VERSION 3.16)\nproject(shop C)\nadd_compile_options(-Wall)\n"
    lists += "file(GLOB sources *.c)\nadd_executable(shop ${sources})\n"
    return files | {"CMakeLists.txt": lists}, planted


def broken_package():
    setup = "from setuptools import *\nsetup(name='b', ext_modules=[Extension('b', ['b.c'])])\n"
    return {"setup.py": setup, "b.c": "#include <planted_header.h>\n", "pyproject.toml": ""}
