"""Running a piece of the writer's work in this process, as the daemon would."""

import anyio
from ctxstats.daemon.recorder import all_listeners, open_recorder


def with_recorder(home, work):
    """Returns what `await work(recorder)` does. No daemon may be running."""

    async def run():
        async with (
            open_recorder(home.paths, all_listeners(home.paths)) as recorder,
            anyio.create_task_group() as tasks,
        ):
            tasks.start_soon(recorder.backlog.run)
            await recorder.reload_settings()
            result = await work(recorder)
            tasks.cancel_scope.cancel()
        return result

    return anyio.run(run)
