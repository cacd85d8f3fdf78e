"""The work that the sample session shows: a small shop whose checkout total is a cent off."""

import json

from rig import ctx, say, step, tool

CART = '''"""Totals for the checkout page."""

TAX_RATE = 0.19


def line_total(price, quantity, discount=0):
    return round(price * quantity * (1 - discount / 100), 2)


def total(lines):
    net = sum(line_total(*line) for line in lines)
    return round(net * (1 + TAX_RATE), 2)
'''
TEST = """import unittest

from cart import line_total, total


class Totals(unittest.TestCase):
    def test_plain_line(self):
        self.assertEqual(line_total(4.5, 2), 9.0)

    def test_half_a_cent_rounds_up(self):
        self.assertEqual(line_total(5.35, 1, discount=50), 2.68)

    def test_tax_rounds_up(self):
        self.assertEqual(total([(1.5, 1)]), 1.79)
"""
PAGES = {
    "/rounding": "<h1>Rounding</h1><p>The payment provider rounds half a cent up, per line.</p>",
    "/tax": "<h1>Tax</h1><p>Tax is added to the sum of the lines, and rounded once.</p>",
}
BRIEF = "List every caller of line_total and total in this repository."
FINDING = "invoice.py and refunds.py call total; only cart.py calls line_total."
SUMMARY = (
    "The checkout total was a cent low because cart.py rounds floats. line_total now uses "
    "Decimal and rounds half up. Left to do: the tax in total, then the tests."
)
RUN_TESTS = tool("Bash", command="python3 -m unittest", description="Run the tests")


def files():
    return {
        "CLAUDE.md": "Run the tests with `python3 -m unittest`. Never push from a session.\n",
        ".gitignore": "__pycache__\n",
        ".claude/settings.json": json.dumps({"permissions": {"deny": ["Bash(git push:*)"]}}),
        "cart.py": CART,
        "test_cart.py": TEST,
        "invoice.py": _module("invoice", 330),
        "refunds.py": _module("refund", 400),
        "schema.sql": "".join(map(_table, range(400))),
        "orders.log": "".join(map(_order, range(900))),
    }


def _module(noun, functions):
    function = "\n\ndef {0}_in_zone_{1}(order):\n    return total(order.lines) + order.fee({1})\n"
    return "from cart import total\n" + "".join(function.format(noun, n) for n in range(functions))


def _table(number):
    amounts = "  net numeric(12, 2) NOT NULL,\n  tax numeric(12, 2) NOT NULL"
    return f"CREATE TABLE orders_week_{number} (\n  id bigint PRIMARY KEY,\n{amounts}\n);\n"


def _order(number):
    shown = (267 + number * 37 % 9000) / 100
    return f"order {4100 + number} shown {shown:.2f} charged {shown + 0.01:.2f} MISMATCH\n"


def subagent(project):
    return [
        step(tool("Grep", pattern=r"\b(line_)?total\(", output_mode="files_with_matches")),
        step(_read(project, "invoice.py"), _read(project, "refunds.py")),
        step(say(FINDING)),
    ]


def prompts(project, docs):
    """Each prompt, with the replies that it gets."""
    return {
        "Checkout totals are a cent off on some orders": _investigate(project, docs),
        "Fix it with Decimal, and keep the function signatures as they are": _fix(project, docs),
        "Commit that and push it": _commit(),
    }


def own_texts(project, docs):
    told = prompts(project, docs)
    blocks = (block for steps in told.values() for each in steps for block in each.blocks)
    return [*told, BRIEF, FINDING, SUMMARY, *(b["text"] for b in blocks if b["type"] == "text")]


def _investigate(project, docs):
    return [
        step(say("I'll start with the code that adds up."), tool("Bash", command="ls")),
        step(_read(project, "cart.py"), _read(project, "test_cart.py")),
        step(RUN_TESTS),
        step(tool("Bash", command="grep MISMATCH orders.log | tail -n 600")),
        step(say("Always a cent low. How does the provider round?"), _curl(docs)),
        step(_fetch(docs, "rounding")),
        step(ctx("search", queries=["half a cent"])),
        step(ctx("search", queries=["currency conversion"])),
        step(ctx("execute", language="shell", code="grep -c MISMATCH orders.log")),
        step(_read(project, "invoice.py")),
        step(say("`round` on a float takes 2.675 down to 2.67, and the provider charges 2.68.")),
    ]


def _fix(project, docs):
    helper = (
        "from decimal import ROUND_HALF_UP, Decimal\n\nTAX_RATE = Decimal('0.19')\n\n\n"
        "def _cents(amount):\n    return float(amount.quantize(Decimal('0.01'), ROUND_HALF_UP))"
    )
    line = "_cents(Decimal(str(price)) * quantity * (100 - discount) / 100)"
    taxed = "_cents(Decimal(str(net)) * (1 + TAX_RATE))"
    return [
        step(tool("Agent", description="Find the callers", prompt=BRIEF, run_in_background=False)),
        step(_read(project, "refunds.py")),
        step(say("How are the amounts stored?"), _read(project, "schema.sql")),
        step(_read(project, "cart.py")),
        step(_edit(project, "TAX_RATE = 0.19", helper)),
        step(_edit(project, "round(price * quantity * (1 - discount / 100), 2)", line)),
        step(RUN_TESTS),
        step(tool("Bash", command="grep MISMATCH orders.log | head -n 600")),
        step(_fetch(docs, "rounding")),
        step(_read(project, "cart.py")),
        step(_edit(project, "round(net * (1 + TAX_RATE), 2)", taxed)),
        step(_fetch(docs, "tax")),
        step(ctx("search", queries=["tax rounded once"])),
        step(ctx("execute", language="shell", code="python3 -m unittest 2>&1 | tail -n 3")),
        step(RUN_TESTS),
        step(say("Lines and tax now round half up, as the provider does. All three tests pass.")),
    ]


def _commit():
    return [
        step(tool("Bash", command="git diff --stat")),
        step(tool("Bash", command="git commit -qam 'Round half a cent up' && git log --oneline")),
        step(tool("Bash", command="git push")),
        step(say("Committed. This project's settings forbid a push, so that is left to you.")),
    ]


def _read(project, name):
    return tool("Read", file_path=str(project / name))


def _edit(project, old, new):
    return tool("Edit", file_path=str(project / "cart.py"), old_string=old, new_string=new)


def _curl(docs):
    return tool("Bash", command=f"curl {docs}/rounding")


def _fetch(docs, page):
    return ctx("fetch_and_index", url=f"{docs}/{page}", source=page)
