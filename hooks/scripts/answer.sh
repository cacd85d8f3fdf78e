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
notes='@notes@'

# Under sudo, our files would be ones that the daemon can't read.
[ "$CTX_STATS_RUNTIME" != off ] && [ -O "$spool" ] || exit 0

payload=$(PATH=/usr/bin:/bin:$PATH LC_ALL=C cat)

# Asks the runtime's hook server, and gives up after $1 milliseconds.
ask() {
    printf %s "$payload" | '@ask@' "$1"
    exit 0
}

# Answers in a new process. This is for rare events, which then need no daemon.
answer_alone() {
    printf %s "$payload" | '@alone@'
    exit 0
}

# Sets $v to the payload's first text under the key $1, still escaped as JSON.
field() {
    case $payload in
    *"\"$1\":\""*) v=${payload#*\""$1"\":\"} && v=${v%%\"*} ;;
    *) v= ;;
    esac
}

# Appends the line $3 to the note of the kind $1 for the id $2, and exits.
note() {
    umask 077
    case $2 in '' | *[!A-Za-z0-9_-]*) ;; *) printf '%s\n' "$3" >>"$notes/$1-$2" ;; esac
    exit 0
}

# The client tells an MCP server neither who calls nor which skills are in use. Our tools learn
# that from these notes, which hold none of a call's input.
note_call() {
    id=${payload##*\"tool_use_id\":\"}
    field session_id && line="{\"session\":\"$v\""
    field agent_type && line="$line,\"agent\":\"$v\""
    field permission_mode && line="$line,\"mode\":\"$v\""
    field cwd && note call "${id%%\"*}" "$line,\"cwd\":\"$v\"}"
}

note_skill() {
    field "$1" && name=$v
    field session_id && note skills "$v" "$name"
}

case $e$payload in
PreToolUse*'"tool_name":"mcp__ctx__'*) note_call ;;
PreToolUse*'"tool_name":"Skill"'*) note_skill skill ;;
UserPromptExpansion*) note_skill command_name ;;
esac

case $e in
# @events@
esac
exit 0
