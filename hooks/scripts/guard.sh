# shellcheck shell=sh disable=SC2154,SC3067  # The hook's command line sets $e and $f.
#
# The hook of the ctx-stats guard: asks whether the session may go on after event $e, and prints the
# answer, if any. It exits 0 whatever goes wrong, so that a fault of ours never stops a session.
#
# It counts each agent's replies. While the count is within the lease that the guard's server wrote,
# the only other process is one `cat`: see guard/leases.py. `ctx-stats guard enable` fills in the
# paths, and overwrites any edit to its copy.

exec 3>&2 2>/dev/null
set +efu
trap 'exit 0' EXIT
umask 077

folder='@folder@'
failed='@failed@'
retry_seconds=60
head_chars=4000
timed_out=3

client_path=$PATH
PATH=/usr/bin:/bin${PATH:+:$PATH}
payload=$(LC_ALL=C cat)

# Under sudo, our files would be ones that the user's own sessions can't write.
[ "$CTX_STATS_GUARD" != off ] && [ -O "$f" ] || exit 0
[ -d "$folder" ] || mkdir "$folder"

# Sets $v to the first text under the key $1 in $head, or to $2 if there is none.
field() {
    v=$2
    case $head in
    *"\"$1\":\""* | *"\"$1\": \""*) v=${head#*\""$1"\":} && v=${v#*\"} && v=${v%%\"*} ;;
    esac
}

is_number() {
    case $1 in '' | 0?* | *[!0-9]* | ????????????*) return 1 ;; esac
}

# Sets $name to the start of the names of this agent's files. Fails if the ids can't be in a name.
name_agent() {
    # A shell takes quadratic time to cut a long text, and the ids come first.
    head=$payload
    [ "${#head}" -le "$head_chars" ] || head=$(printf "%.${head_chars}s" "$payload")
    head=${head%%\"tool_calls\":*}
    head=${head%%\"last_assistant_message\":*}
    field session_id / && name=$v
    field agent_id main && name=$name.$v
    case $name in *[!A-Za-z0-9_.@-]*) return 1 ;; esac
}

# Adds one to the agent's count of replies, and succeeds if its lease covers the new count.
count_reply() {
    name_agent || return
    count='' last='' server=''
    read -r count <"$folder/$name.count"
    is_number "$count" || count=0
    count=$((count + 1))
    # In place, since truncating a file makes some file systems write it out at once.
    echo "$count" 1<>"$folder/$name.count" || return
    read -r last server <"$folder/$name.lease"
    is_number "$last" && [ "$count" -le "$last" ] && kill -0 "$server"
}

ask() {
    printf '%s %s\n%s' "$is_attended" "$has_key" "$payload" | '@ask@'
}

case $e in
PostToolBatch) count_reply && exit 0 ;;
Stop | SubagentStop)
    count_reply && exit 0
    # The agent sends nothing more, unless another hook keeps it going.
    case $payload in *'"stop_hook_active":true'*) ;; *) exit 0 ;; esac
    ;;
SessionEnd)
    # `claude -p` does not say why a hook stopped it, but it prints the errors of this hook.
    name_agent && why=$(cat "$folder/$name.stopped") || exit 0
    rm -f "$folder/$name.stopped"
    printf '\n%s' "$why" >&3
    trap - EXIT
    exit 1
    ;;
esac

# After a failure, don't make every call wait for the same one. A working server removes the file.
if read -r failed_at <"$failed" && is_number "$failed_at"; then
    age=$(($(date +%s) - failed_at))
    [ "$age" -lt 0 ] || [ "$age" -ge "$retry_seconds" ] || exit 0
fi

is_attended=$CLAUDE_CODE_SESSION_ATTENDED
[ -n "$is_attended" ] || [ "$CLAUDE_CODE_ENTRYPOINT" != cli ] || is_attended=1
has_key=0
for v in "$ANTHROPIC_API_KEY" "$ANTHROPIC_AUTH_TOKEN" "$CLAUDE_CODE_USE_BEDROCK" \
    "$CLAUDE_CODE_USE_VERTEX" "$CLAUDE_CODE_USE_FOUNDRY" "$CLAUDE_CODE_USE_MANTLE"; do
    case $v in '' | 0 | false) ;; *) has_key=1 ;; esac
done

ask && exit 0
[ $? != "$timed_out" ] && PATH=$client_path '@launch@' </dev/null >/dev/null 3>&- && ask && exit 0

# These run in the background, where nobody would see a message.
case $e in SessionStart | PostModelSwitch) exit 0 ;; esac
# A failure that can't be noted would be told at every call, so it is told only at prompts.
date +%s >"$failed" || [ "$e" = UserPromptSubmit ] || exit 0
echo '{"systemMessage":"ctx-stats guard did not answer, so its caps are not enforced for now. Run `ctx-stats doctor`."}'
exit 0
