"""Ranking a project's files for a task, on a real index."""

import pytest
from ctxstats.core.config import Config
from ctxstats.core.paths import Paths
from ctxstats.runtime.index import file_updates, refresh
from ctxstats.runtime.index.file_index import FileIndex, read_transaction
from ctxstats.runtime.index.refresh import refresh_files
from ctxstats.runtime.outline.outliner import Import
from ctxstats.runtime.packs.path_resolver import PathResolver
from ctxstats.runtime.packs.ranker import rank
from ctxstats.runtime.packs.task_parser import _stack_frames
from ctxstats.runtime.workspace import Workspace
from repository import Repository

SHOP = {
    "shop/cart.py": "from .money import to_cents\n\n\nclass Cart:\n    def grand_total(self):\n"
    "        return to_cents(self.prices)\n\n    def clear(self):\n        self.prices = []\n",
    "shop/money.py": "MAX_CENTS = 99\n\n\ndef to_cents(prices):\n"
    "    raise ValueError(f'{prices} cannot be split into coins')\n",
    "shop/report.py": "def print_report(cart):\n    print(cart.grand_total(), 'prices')\n",
    "tests/test_cart.py": "def test_total():\n    assert Cart().grand_total() == 0  # prices\n",
    "README.md": "# Cart\n\nThe grand total of a cart is the sum of its prices.\n",
    "web/userMenu.ts": "export function openUserMenu() {\n  // 打开用户菜单\n}\n",
}


class Project:
    def __init__(self, folder, files):
        self.top, self.paths = folder / "project", Paths(folder / "state", folder / "state")
        self.top.mkdir()
        for name, text in files.items():
            (self.top / name).parent.mkdir(parents=True, exist_ok=True)
            (self.top / name).write_text(text)

    def ask(self, request, top=None):
        workspace = Workspace.at(top or self.top, self.paths, Config())
        with workspace.db() as db:
            assert not refresh_files(workspace, db, 30).gaps
            with read_transaction(db):
                return request(FileIndex(db, str(workspace.top)))

    def rank(self, task, **options):
        return self.ask(lambda tree: rank(tree, task, **options))


@pytest.fixture
def shop(tmp_path):
    return Project(tmp_path, SHOP)


@pytest.mark.parametrize(
    ("task", "path", "reason"),
    [
        ("Cart.grand_total is off by one", "shop/cart.py", "defines Cart.grand_total"),
        ("raise MAX_CENTS", "shop/money.py", "defines MAX_CENTS"),
        ("the user menu stays shut", "web/userMenu.ts", "has user, menu"),
        ("用户菜单打不开", "web/userMenu.ts", "has 用户"),
        ("say more on the grand total in README.md", "README.md", "the task names it"),
        ("prices in shop.report are stale", "shop/report.py", "the task names shop.report"),
        ("ValueError: 3 cannot be split into coins", "shop/money.py", "the error's message"),
    ],
)
def test_the_right_file_leads_and_says_why(shop, task, path, reason):
    best = shop.rank(task).files[0]
    assert best.path == path
    assert reason in "; ".join(best.reasons)


@pytest.fixture(scope="module")
def wordy(tmp_path_factory):
    files = {
        "lib/a.py": "def fit():\n    pass\n\n\ndef check():\n    pass\n\n\ndef g():\n    pass\n",
        "lib/b.go": "package lib\nfunc Check() {}\ntype Value int\ntype Tax int\nconst ERROR = 1\n",
        "lib/value.py": "def value():\n    pass\n\n\ndef text():\n    pass\n",
        "lib/c.py": "def shorten(label, width):\n    # Cut long labels to fit.\n    return label\n",
        "lib/d.py": "def slugify(title):\n    return title\n",
    }
    return Project(tmp_path_factory.mktemp("wordy"), files)


@pytest.mark.parametrize(
    "task",
    [
        "labels don't fit, so check the value",
        "Check the label. Value is cut",
        "[Bug]: Value is cut\n- Check it\n1) Check it\n2.check it",
        "Labels Lose the Value on Resize",
        "it gives an Unknown Value Warning",
        "ERROR: labels are cut\nTHIS IS AN ERROR",
        "labels are cut, e.g. here...check the value(s)",
        "labels are cut\n```text\nlabel\n```\nand they `mis`fit",
        'press "check" and the function fit nothing',
        "rename check boxes, and find the callers of value objects",
    ],
)
def test_a_plain_word_names_no_definition_or_module(wordy, task):
    ranking = wordy.rank(task)
    reasons = [reason for file in ranking.files for reason in file.reasons]
    assert ranking.definitions == ()
    assert [reason for reason in reasons if reason.startswith(("defines", "the task names"))] == []


@pytest.mark.parametrize(
    ("task", "name", "path"),
    [
        ("`fit` is slow", "fit", "lib/a.py"),
        ("fit() is slow", "fit", "lib/a.py"),
        ("model.fit is slow", "fit", "lib/a.py"),
        ("Model().fit is slow", "fit", "lib/a.py"),
        ("self.fit is slow", "fit", "lib/a.py"),
        ("fit is slow\nI ran fit(x)", "fit", "lib/a.py"),
        ("it has no attribute 'fit'", "fit", "lib/a.py"),
        ("the fit method is slow", "fit", "lib/a.py"),
        ("fit", "fit", "lib/a.py"),
        ("who calls fit?", "fit", "lib/a.py"),
        ("where is fit used", "fit", "lib/a.py"),
        ("Rename fit to train", "fit", "lib/a.py"),
        ("a negative Tax is lost", "Tax", "lib/b.go"),
        ("Make Check quick", "Check", "lib/b.go"),
        ("ERROR should be 2", "ERROR", "lib/b.go"),
    ],
)
def test_a_word_that_is_written_or_spoken_of_as_code_does(wordy, task, name, path):
    ranking = wordy.rank(task)
    assert [(each.name, each.chunk.path) for each in ranking.definitions] == [(name, path)]
    assert ranking.files[0].path == path


def test_plain_words_still_match_as_words(wordy):
    assert wordy.rank("check that a long label is cut to fit").files[0].path == "lib/c.py"
    assert wordy.rank("slugify drops dashes").files[0].chunks[0].symbol == "slugify"


def test_source_leads_its_tests_and_docs_and_brings_what_it_imports(shop):
    ranking = shop.rank("the grand total ignores some prices")
    files = {file.path: file for file in ranking.files}
    assert next(iter(files)) == "shop/cart.py"
    assert files["shop/cart.py"].chunks[0].symbol == "Cart.grand_total"
    assert "imported by shop/cart.py" in files["shop/money.py"].reasons
    assert sum(file.score for file in ranking.files) == pytest.approx(1)
    assert ranking.confidence > 0.4
    assert shop.rank("write a haiku on autumn prices and falling leaves").confidence < 0.2


def test_a_trace_from_another_machine_keeps_only_the_projects_frames(shop):
    ranking = shop.rank(
        '  File "C:\\app\\shop\\cart.py", line 6, in grand_total\r\n'
        '  File "C:\\app\\shop\\money.py", line 5, in to_cents\r\n'
        '  File "/usr/lib/python3/other/report.py", line 9, in dump\r\n'
    )
    assert ranking.frames == (("shop/money.py", 5, "to_cents"), ("shop/cart.py", 6, "grand_total"))
    first = {file.path: file.chunks[0].symbol for file in ranking.files[:2]}
    assert first == {"shop/money.py": "to_cents", "shop/cart.py": "Cart.grand_total"}


@pytest.mark.parametrize(
    ("trace", "frame"),
    [
        ("    at Cart.total (/app/src/cart.ts:12:5)", ("/app/src/cart.ts", 12, "total")),
        ("    at async file:///app/cart.mjs:3:1", ("///app/cart.mjs", 3, "")),
        ("\tat com.shop.Cart$Line.total(Cart.java:7)", ("com/shop/Cart.java", 7, "total")),
        ("main.(*Cart).Total(0x0)\n\t/app/cart.go:21 +0x1d", ("/app/cart.go", 21, "Total")),
        ("  2: shop::cart::total\n      at ./src/cart.rs:4:9", ("./src/cart.rs", 4, "total")),
        ("thread 'main' panicked at src/cart.rs:4:9:", ("src/cart.rs", 4, "")),
        ("src/cart.ts(8,3): error TS2322", ("src/cart.ts", 8, "")),
        ("shop/cart.py:6: in total", ("shop/cart.py", 6, "total")),
        ("File ~/shop/cart.py:6, in Cart.total(self)", ("~/shop/cart.py", 6, "total")),
    ],
)
def test_frames_of_each_language(trace, frame):
    assert _stack_frames(trace) == [frame]


@pytest.mark.parametrize(
    ("importer", "written", "path"),
    [
        ("src/shop/cart.py", Import("shop.money", "Cents"), "src/shop/money.py"),
        ("src/shop/api/__init__.py", Import("..", "money"), "src/shop/money.py"),
        ("web/app/main.ts", Import("../menu.js"), "web/menu/index.ts"),
        ("cmd/main.go", Import("example.com/shop/store"), "store/rows.go"),
        ("src/api/get.rs", Import("crate::store::{Row, Key}"), "src/store/mod.rs"),
        ("java/com/App.java", Import("com.shop.Cart"), "java/com/shop/Cart.java"),
        ("tools/run.py", Import("money"), None),
    ],
)
def test_imports_of_each_language(importer, written, path):
    paths = "src/shop/money.py web/menu/index.ts store/rows.go store/rows_test.go src/store/mod.rs"
    places = PathResolver([*paths.split(), "java/com/shop/Cart.java"])
    assert places.imported(importer, written) == ([path] if path else [])


def test_a_file_that_may_not_be_read_is_named_nowhere(shop):
    task = 'Cart.grand_total and prices, see shop/cart.py\nFile "shop/cart.py", line 6'
    ranking = shop.rank(task, may_read=lambda path: "cart" not in path)
    assert ranking.files
    assert "cart.py" not in repr(ranking)


def test_odd_tasks_and_an_empty_project(shop, tmp_path):
    for task in ("", " \n", '"" * NEAR( ^ __ _._ \0 \ud800 ../.. /'):
        assert shop.rank(task).files == []
    for filler in ("a." * 10**6, "at x/" * 10**6, "<!--" * 10**6):
        assert shop.rank(f"{filler}\nMAX_CENTS").files[0].path == "shop/money.py"
    (tmp_path / "empty").mkdir()
    assert Project(tmp_path / "empty", {}).rank("Cart.grand_total").files == []


def test_history_follows_each_work_trees_head(shop, tmp_path, monkeypatch):
    def together(top=None):
        return shop.ask(lambda tree: tree.changed_with("shop/cart.py"), top)

    repository = Repository(shop.top).commit(
        *(f"n{n}.txt" for n in range(file_updates._MAX_FILES_PER_COMMIT))
    )
    assert together() == {}
    other = repository.commit("shop/cart.py", "shop/report.py").worktree(tmp_path / "other")
    repository.commit("shop/cart.py", "shop/report.py", "é x.txt")
    assert together() == {"shop/report.py": 2, "é x.txt": 1}
    reasons = {file.path: file.reasons for file in shop.rank("Cart.clear prices").files}
    assert "changed with shop/cart.py in 2 commits" in reasons["shop/report.py"]

    repository.git("reset", "--hard", "HEAD~2")
    assert together() == {}
    monkeypatch.setattr(refresh, "_MAX_INLINE_COMMITS", 0)
    assert together(other.path) == {"shop/report.py": 1}
