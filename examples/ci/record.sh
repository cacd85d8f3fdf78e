#!/bin/sh
# Runs a command that starts Claude Code, records it, and saves the numbers before the machine
# goes away. It ends with the command's own status. README.md explains it.
#
#   record.sh claude -p "Fix the failing test"
#
#   RECORD_DIR         where the exports go (default: ctx-stats-report)
#   RECORD_OTLP        an OTLP/HTTP receiver to push to
#   RECORD_CLICKHOUSE  a ClickHouse database to push to
set -u

if [ $# -eq 0 ]; then
    echo "Usage: $0 COMMAND [ARGUMENT...]" >&2
    exit 2
fi
folder=${RECORD_DIR:-ctx-stats-report}

# The command owns standard output, and a fault in recording never fails the job.
try() {
    ctx-stats "$@" </dev/null >&2 || echo "record.sh: ctx-stats $1 failed; going on." >&2
}

cancel() {
    cancelled=yes
    kill -TERM "$job" 2>/dev/null
}

# A lasting home holds other sessions too, which are not this job's to publish.
started=$(date -u +%Y-%m-%dT%H:%M:%S+00:00)
try install

# In the background, because a shell runs no trap while it waits for a foreground command.
exec 3<&0
"$@" <&3 3<&- &
job=$!
trap cancel INT TERM HUP
cancelled=yes
while [ "$cancelled" ]; do
    cancelled=
    wait "$job"
    status=$?
done

# This waits until every log is read, also those of a run whose hooks were off.
try import
mkdir -p "$folder"
try export --since "$started" --share --output "$folder/sessions.jsonl"
try export --since "$started" --share --output "$folder/report.html"
[ -z "${RECORD_OTLP:-}" ] || try team push --since "$started" --otlp "$RECORD_OTLP"
[ -z "${RECORD_CLICKHOUSE:-}" ] || try team push --since "$started" --clickhouse "$RECORD_CLICKHOUSE"
try daemon stop
exit "$status"
