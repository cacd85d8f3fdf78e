# shellcheck shell=sh
#
# Runs the ctx-stats status line, below the one that was there before if there was one. The
# command in the settings holds that one as a function, and names it in $ctx_stats_was.
# `ctx-stats install` fills in the paths, and overwrites any edit to its copy.

ctx_stats_line() {
    ctx_stats_python='@python@'
    # Homebrew and others move the interpreter on each upgrade, and update only the links to it.
    [ -x "$ctx_stats_python" ] || ctx_stats_python='@spare@'
    "$ctx_stats_python" -I -S '@program@' 2>/dev/null
}

if [ -z "${ctx_stats_was-}" ]; then
    ctx_stats_line
    exit 0
fi

# The dot keeps the input's last newline, which $( ) would drop.
ctx_stats_input=$(cat; echo .)
# Ours first, so that it has spooled even if the other hangs and the client ends us.
ctx_stats_ours=$(printf %s "${ctx_stats_input%.}" | ctx_stats_line)
ctx_stats_theirs=$(printf %s "${ctx_stats_input%.}" | "$ctx_stats_was")
[ -z "$ctx_stats_theirs" ] || printf '%s\n' "$ctx_stats_theirs"
printf '%s\n' "$ctx_stats_ours"
exit 0
