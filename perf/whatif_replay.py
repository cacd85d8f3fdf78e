"""How near a replay of what happened is to the bill, on the logs in the folder CTX_PERF_LOGS."""

import os

from harness import Figure


def measure(wheel):
    if not (folder := os.environ.get("CTX_PERF_LOGS")):
        print("  skipped: set CTX_PERF_LOGS to a folder of logs")
        return
    with wheel.home() as home:
        home.run("import", folder, timeout=900)
        answer = home.json("whatif")
    billed, replayed, sessions = answer["billed_usd"], answer["replayed_usd"], answer["sessions"]
    beside = f"${replayed:,.2f} for ${billed:,.2f}; ${answer['carried_over_usd']:,.2f} not replayed"
    yield Figure("the replay's error", 100 * abs(replayed / billed - 1), "%", 1, beside)
    off = sessions - answer["sessions_near_bill"]
    yield Figure("sessions over 3% off", 100 * off / sessions, "%", 10, f"{off} of {sessions}")
