"""A file lock keeps out other holders until it is closed."""

import threading

from ctxstats.core.locks import FileLock


def test_shared_holders_keep_out_only_an_exclusive_one(tmp_path):
    with FileLock(tmp_path / "lock") as first, FileLock(tmp_path / "lock") as second:
        first.acquire(shared=True)
        assert second.try_acquire(shared=True)
        assert not second.try_acquire()
    assert (tmp_path / "lock").stat().st_mode & 0o777 == 0o600


def test_a_waiter_gets_a_folder_once_its_holder_closes_it(tmp_path):
    holder = FileLock.on_folder(tmp_path)
    holder.acquire()
    with FileLock.on_folder(tmp_path) as waiter:
        assert not waiter.try_acquire(timeout=0.06)
        threading.Timer(0.05, holder.close).start()
        assert waiter.try_acquire(timeout=30)
