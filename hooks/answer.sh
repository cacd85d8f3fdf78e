# shellcheck shell=sh disable=SC2034,SC2154,SC2317,SC2329,SC3067  # The hook's command line sets $e.
#
# The hook of the ctx-stats runtime: asks it about event $e, and prints its answer, if any.
# It exits 0 and is otherwise silent whatever happens, so that the call goes through.
#
# Most calls can't matter, and cost one `cat`. `ctx-stats runtime enable` fills in the paths and
# the tests at the end, and overwrites any edit to its copy.

exec 2>/dev/null
set +efu

spool='@spool@'
rules='@rules@'

# Under sudo, our files would be ones that the daemon can't read.
[ "$CTX_STATS_RUNTIME" != off ] && [ -O "$spool" ] || exit 0

payload=$(PATH=/usr/bin:/bin:$PATH LC_ALL=C cat)

# Asks the daemon's answering process, and gives up after $1 milliseconds.
ask() {
    printf %s "$payload" | '@ask@' "$1"
    exit 0
}

# For rare events, which so need no daemon.
answer_alone() {
    printf %s "$payload" | '@alone@'
    exit 0
}

case $e in
# @events@
esac
exit 0
