"""A file that the user names is never left half written."""

import errno
import os

import pytest
from ctxstats.cli.output import replace_user_file
from ctxstats.core.errors import UserError


@pytest.mark.parametrize(
    ("fault", "raised"),
    [(OSError(errno.ENOSPC, "No space"), UserError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_write_that_is_cut_short_leaves_the_old_file(tmp_path, fault, raised):
    (file := tmp_path / "out.csv").write_text("old")
    with pytest.raises(raised), replace_user_file(file) as out:
        out.write(b"new" * 10_000)
        raise fault
    assert (os.listdir(tmp_path), file.read_text()) == (["out.csv"], "old")


def test_a_replaced_file_keeps_its_mode_and_the_links_to_it(tmp_path):
    (file := tmp_path / "out.csv").touch(0o600)
    (link := tmp_path / "link").symlink_to(file)
    with replace_user_file(link) as out:
        out.write(b"new")
    assert (link.is_symlink(), file.read_text()) == (True, "new")
    assert file.stat().st_mode & 0o777 == 0o600


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        with replace_user_file(pipe) as out:
            out.write(b"new")
        assert reader.read() == b"new"
