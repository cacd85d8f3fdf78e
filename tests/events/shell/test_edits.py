"""Which files a command changes, and which changes it throws away."""

import pytest
from ctxstats.events.shell.analysis import analyse

PATCH = "*** Begin Patch\n*** Update File: a\n@@\n-x\n+y\n*** End Patch"
DIFF = "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-x\n+y"


@pytest.mark.parametrize(
    ("command", "paths"),
    [
        ("echo x > a; echo y >> b 2> c", "a b c"),
        ("> a", "a"),
        ("run > /dev/null 2>&1 >&2", ""),
        ("echo 'x > a' \"y > b\"", ""),
        ("cat > a <<'EOF'\nrm b > c\nEOF", "a"),
        ("cat <<EOF > a && touch b\nx\nEOF", "a b"),
        ("cat <<EOF | sudo tee -a a b\nx\nEOF", "a b"),
        ("sed -i 's/x/y/' a b", "a b"),
        ("sed -i '' -e 's/x/y/' a", "a"),
        ("sed -E -i.before 's/x/y/' a", "a"),
        ("sed --in-place 's/x/y/' a", "a"),
        ("sed 's/x/y/' a", ""),
        ("perl -0pi -e 's/x/y/' a", "a"),
        ("perl -i.bak -pe 's/x/y/' a", "a"),
        ("perl -Mstrict -ne print a", ""),
        ("cp -r a b", "b"),
        ("cp x/a .", "a"),
        ("cp a b d", "d/a d/b"),
        ("cp -t d a", "d/a"),
        ("mv a d/", "a d/a"),
        ("git mv a b && git rm c && git rm --cached d", "a b c"),
        ("rm 2>/dev/null -rf a *.pyc $b", "a"),
        ("ls | xargs -I % rm %", ""),
        ("touch -d yesterday a", "a"),
        ("dd if=b of=a", "a"),
        ("never() { rm a; }", ""),
        (f"apply_patch <<'EOF'\n{PATCH}\nEOF", "a"),
        (f"cd d && apply_patch '{PATCH}'", "d/a"),
        (f'apply_patch "{PATCH}"', "a"),
        (f"cat <<'EOF' | git apply\n{DIFF}\nEOF", "a"),
        (f"git apply --check <<'EOF'\n{DIFF}\nEOF", ""),
    ],
)
def test_edits(command, paths):
    assert analyse(command, "").edits == tuple(paths.split())


@pytest.mark.parametrize(
    ("command", "paths"),
    [
        ("git restore a b", "/p/a /p/b"),
        ("git restore --source HEAD~1 -SW a", "/p/a"),
        ("git -C d checkout -- a", "/p/d/a"),
        ("git checkout HEAD a", "/p/a"),
        ("git checkout src/a.py", "/p/src/a.py"),
        ("git stash push -m note -- a", "/p/a"),
        ("git stash", "*"),
        ("git stash -u && git restore a", "*"),
        ("git reset --hard HEAD~1", "*"),
        ("git checkout .", "*"),
        ("git restore .", "*"),
        ("git restore --staged a", ""),
        ("git checkout main", ""),
        ("git checkout release/1.x", ""),
        ("git checkout -b fix main", ""),
        ("git reset HEAD a", ""),
        ("git stash pop; git stash list", ""),
    ],
)
def test_undoes(command, paths):
    assert analyse(command, "/p").undoes == tuple(paths.split())
