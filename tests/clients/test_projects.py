"""What the real clients write in a worktree is enough to place it once it has been removed."""

import pytest
from places import REMOTE, repository
from recording import ask
from rig import CodexModel, Model, say, step

pytestmark = pytest.mark.clients


def test_sessions_of_a_removed_worktree_belong_to_its_repository(home):
    shop = repository(home.path / "shop", REMOTE)
    one, two = (shop.worktree(home.path / name).path for name in ("one", "two"))
    for folder in (shop.path, one):
        home.claude(Model([step(say("Done."))]), "Look", cwd=folder)
    home.codex(CodexModel([step(say("Done."))]), "Look", cwd=two)
    for folder in (one, two):
        shop.git("worktree", "remove", "--force", folder)
    home.run("import")
    assert [each["project"] for each in ask(home, "sessions")["sessions"]] == [str(shop.path)] * 3
