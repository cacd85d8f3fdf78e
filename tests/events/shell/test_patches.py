"""The files that a patch names."""

import pytest
from ctxstats.events.shell.patches import patched_files

CODEX = """*** Begin Patch
*** Add File: new file
+*** Delete File: quoted
*** Update File: old
*** Move to: moved
*** Delete File: gone
*** End Patch
"""
HUNK = "@@ -1,2 +1,2 @@\n--- a/comment\n+++ b/comment\n same\n"


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("patch", "files"),
    [
        (CODEX, ["new file", "old", "moved", "gone"]),
        (f"--- a/x\n+++ b/x\n{HUNK}--- a/y\n+++ b/y\n{HUNK}", ["x", "y"]),
        ("--- x.orig\t2024-01-01\n+++ x\t2024-01-02\n", ["x"]),
        ("\ufeff--- /dev/null\n+++ b/new\n", ["new"]),
        ("--- a/gone\n+++ /dev/null\n", ["gone"]),
        ("diff --git b/x b/x\n--- b/x\n+++ b/x\n", ["b/x"]),
        ("diff --git a/x y b/x y\nBinary files differ\n", ["x y"]),
        ("diff --git a/old b/new\nrename from old\nrename to new\n", ["old", "new"]),
        ('diff --git "a/\\303\\251\\"" "b/\\303\\251\\""\nnew file mode 100644\n', ['é"']),
        ('--- "a/x\\ty"\n+++ "b/x\\ty"\n', ["x\ty"]),
        ("not a patch\n+++ x\n", []),
    ],
)
def test_patched_files(patch, files, line_end):
    expected = tuple(f"/p/{file}" for file in files)
    assert patched_files(patch.replace("\n", line_end), "/p") == expected
