"""A watcher's error must not end the daemon."""

import anyio
from ctxstats.daemon.ingest import watching


def test_an_error_after_the_watch_has_begun_falls_back_on_polling(tmp_path, monkeypatch):
    class Faulty:
        """As the real one does on a name that is not UTF-8, which macOS can't make."""

        def __init__(self, *_):
            pass

        def __enter__(self):
            return self

        def __exit__(self, *_):
            pass

        def watch(self, *_):
            raise RuntimeError("Unable to decode path")

    async def watch():
        watcher = watching.Watcher(None, step_ms=1, debounce_ms=1)
        watcher.watch([str(tmp_path)])
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(watcher.run)
            with anyio.fail_after(60):
                while not watcher.failed:
                    await anyio.sleep(0.01)
            tasks.cancel_scope.cancel()
        return watcher.failed

    monkeypatch.setattr("watchfiles.main.RustNotify", Faulty)
    assert anyio.run(watch)
