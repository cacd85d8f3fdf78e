"""`ctx-stats annotate`: the truth about a task, however its paths are spelt."""

import pytest
from ctxstats.evals.annotation.project_files import ProjectFiles
from repository import Repository
from stored import stored_reports
from story import Story


@pytest.fixture(scope="module")
def code(tmp_path_factory):
    """A project, two worktrees of it, and links to it and in it."""
    folder = tmp_path_factory.mktemp("code").resolve()
    shop = Repository(folder / "shop").commit("src/cart.py", "src/tax.py", "README.md")
    shop.worktree(folder / "beside")
    shop.worktree(shop.path / ".worktrees/nested")
    (folder / "link").symlink_to(shop.path)
    (folder / "notes.md").touch()
    (shop.path / "alias.py").symlink_to("src/cart.py")
    (shop.path / "notes.md").symlink_to(folder / "notes.md")
    return folder


def files_of(cwd):
    return ProjectFiles(Story(cwd=cwd).prompt().analysis().session.info)


@pytest.mark.parametrize("ran_in", ["shop", "shop/src", "beside", "link"])
def test_any_spelling_names_the_same_file(code, monkeypatch, ran_in):
    monkeypatch.setenv("HOME", str(code))
    spellings = {
        "shop": ["src/cart.py", "./src//cart.py", "src/../src/cart.py", "src\\cart.py", "alias.py"],
        "shop/src": ["cart.py", "./cart.py", "src/cart.py", "../src/cart.py"],
        "link/src": ["cart.py"],
        "beside/src": ["cart.py"],
        "shop/.worktrees/nested": ["src/cart.py"],
        ".": [
            "src/cart.py",
            "shop/src/cart.py",
            "~/link/src/cart.py",
            f"{code}/beside/src/cart.py",
        ],
    }
    files = files_of(code / ran_in)
    for working_folder, paths in spellings.items():
        monkeypatch.chdir(code / working_folder)
        assert {path: files.typed(path) for path in paths} == dict.fromkeys(paths, "src/cart.py")


def test_a_missing_file_a_link_that_leads_out_and_a_file_outside(code, monkeypatch):
    monkeypatch.chdir(code / "shop/src")
    names = map(files_of(code / "shop").typed, ["new.py", "../notes.md", "../../notes.md"])
    assert list(names) == ["src/new.py", "notes.md", f"{code}/notes.md"]


def test_a_project_that_is_gone_is_named_as_it_was_or_through_a_clone(code, monkeypatch):
    monkeypatch.chdir(code)
    paths = ["./src/cart.py", "/gone/shop/src/cart.py", f"{code}/shop/src/cart.py"]
    paths.append("/gone/shop/.claude/worktrees/fix/src/cart.py")
    assert {files_of("/gone/shop").typed(path) for path in paths} == {"src/cart.py"}


@pytest.mark.parametrize("path", ["src/cart.py", "new/src/cart.py", "./src/cart.py"])
def test_a_patchs_leading_folder_is_dropped(code, path):
    assert files_of(code / "shop").patched(path) == "src/cart.py"


@pytest.fixture
def session(quick):
    Repository(quick.project).commit("src/cart.py", "src/tax.py", "README.md")
    return Story(cwd=quick.project).prompt().read("src/cart.py").spool(quick).id


def test_it_records_its_options_and_lists_them(quick, session):
    options = ["--relevant", "src", "typo.py", "--task", "totals", "--tag", "arm=a=b"]
    done = quick.run("annotate", session[:8], *options, "--memory", "m1", "m2")

    [warning] = done.stderr.splitlines()
    assert "typo.py" in warning and str(quick.project) in warning
    assert all(shown in done.stdout for shown in (session[:8], "totals", "3 files"))
    [task] = stored_reports(quick, session)
    assert task.relevant_files == ("src/cart.py", "src/tax.py", "typo.py")
    assert (task.name, task.tags, task.relevant_memory) == ("totals", {"arm": "a=b"}, ("m1", "m2"))
    assert quick.json("show")["signals"]["derived.first_tool_precision"]["value"] == 1


def test_a_patch_gives_files_and_lines(quick, session):
    repository = Repository(quick.project, create=False).write("src/cart.py", "src/né w.py")
    repository.git("add", "--all")
    patch = repository.git("diff", "--cached", "--color=always").replace("\n", "\r\n")
    (quick.path / "gold.patch").write_bytes(patch.encode("utf-16"))

    options = ["--patch", "gold.patch", "--relevant", "README.md"]
    recorded = quick.json("annotate", session, *options, cwd=quick.path)["recorded"]

    assert recorded["relevant_files"] == ["README.md", "src/cart.py", "src/né w.py"]
    assert recorded["relevant_lines"] == [
        {"path": "src/cart.py", "end_line": 1},
        {"path": "README.md"},
    ]


def test_a_refusal_records_nothing(quick, session):
    (quick.project / "empty").mkdir()
    refusals = {
        "Nothing to record": [],
        "is not KEY=VALUE": ["--tag", "arm"],
        "README.md changes no file": ["--task", "t", "--patch", "README.md"],
        "0 files": ["--relevant", "empty"],
        "`name`: expected `str` of length <= 200": ["--task", "t" * 201],
        "no `pack` report": ["--task", "t", "--relevancy"],
    }
    for message, options in refusals.items():
        done = quick.run("annotate", session, *options, check=False)
        assert done.returncode and message in done.stderr, done.stderr
    assert stored_reports(quick, session) == []
