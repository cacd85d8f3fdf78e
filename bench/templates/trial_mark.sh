# shellcheck shell=sh
#
# The hook of `bench trial`: tags whichever session starts or ends in the client that it launched,
# which after /clear, /resume or a fork is not the first one. It prints nothing.
#
# Arguments: the spool, and a task report without its opening brace.

exec >/dev/null 2>&1
umask 077
PATH=/usr/bin:/bin${PATH:+:$PATH}

session=$(sed -n 's/.*"session_id" *: *"\([0-9A-Za-z_-]*\)".*/\1/p')
[ -n "$session" ] && [ ! -s "$1.full" ] && draft=$(mktemp "$1/../report-XXXXXXXX") || exit 0
printf '{"session_id":"%s",%s' "$session" "$2" >"$draft" &&
    mv "$draft" "$1/${draft##*/}.json" &&
    sync "$1/${draft##*/}.json" "$1"
rm -f "$draft"
exit 0
