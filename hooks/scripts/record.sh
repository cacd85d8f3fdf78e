# shellcheck shell=sh disable=SC3013,SC3067  # dash, bash and busybox all have -nt and -O.
#
# The ctx-stats hook: puts its input into the spool, and starts the daemon if none runs.
# It prints nothing and exits 0 whatever happens, or the user would see an error on every event.
#
# Claude Code's own shell sources this file, and while the daemon runs the only other process is
# one `cat`. `ctx-stats install` fills in the paths, and overwrites any edit to its copy.
#
# Written by build '@build@'

exec >/dev/null 2>&1
set +efu -C
umask 077
# A write past the limit on a file's size then fails, and dumps no core.
trap '' XFSZ

spool='@spool@'
full='@full@'
dropped='@dropped@'
lease='@lease@'
stamp='@stamp@'
script='@script@'
retry_seconds=60
max_spool_kb=524288
always_allowed_kb=1024
# 64 MiB, or twice that in a shell whose blocks have 1,024 bytes.
max_event_blocks=131072

client_path=$PATH
PATH=/usr/bin:/bin${PATH:+:$PATH}

# Makes an empty file under a name of its own: pids are reused, and containers share them.
# The name ends with the client's pid, so that the daemon can watch that process.
# The redirection is on `true`, because a failed one on `:` or `exec` would end the shell.
create_event() {
    count=0
    until event=$spool/$$-$count-$PPID.json && true >"$event"; do
        [ -e "$event" ] || return
        count=$((count + 1))
    done
}

# Prints the project and the client's command line, which may name plugins and settings, each word
# ended by a NUL. The client may be gone by the time that the daemon could look.
print_launch() {
    printf 'ctx-stats-launch\0%s\0' "${CLAUDE_PROJECT_DIR-}"
    cat "/proc/$PPID/cmdline" || { ps -ww -o args= -p "$PPID" && printf '\0'; }
}

# Copies the input into the event's file. The C locale spares `cat` from loading one.
# Of the events that we record, the client sets CLAUDE_ENV_FILE only for SessionStart.
fill_event() (
    ulimit -f "$max_event_blocks"
    [ -z "${CLAUDE_ENV_FILE-}" ] || print_launch >>"$event"
    LC_ALL=C exec cat >>"$event"
)

# Counts the event as dropped, and reads the rest of the input, because some clients take a closed
# pipe for a failed hook.
drop_event() {
    rm -f "$event"
    printf . >>"$dropped"
    cat
}

# The daemon dates its lease ahead, so compare it with the new event's file. Do that while the
# file is still empty: once it is filled, the daemon may take it away.
daemon_is_alive() {
    [ "$lease" -nt "$event" ] && read -r pid <"$lease" && kill -0 "$pid"
}

# The stamp holds the time of the last launch. A daemon that comes up deletes it.
launch_is_due() {
    launched=''
    read -r launched <"$stamp"
    case $launched in '' | 0* | *[!0-9]*) return 0 ;; esac
    [ "$now" -lt $((launched - retry_seconds)) ] || [ "$now" -ge $((launched + retry_seconds)) ]
}

# Succeeds in only one of many hooks that run at once. The lock's name changes with time, so that
# a hook killed while it holds the lock does not block the others for ever.
claim_launch() {
    launch_is_due && true >"$stamp.$((now / retry_seconds))" || return
    launch_is_due && echo "$now" >|"$stamp"
    claimed=$?
    rm -f "$stamp".[0-9]*
    return "$claimed"
}

# Succeeds if the spool is past its limit, or larger than the room that is left on its disk.
spool_is_full() {
    used=$(du -sk "$spool/")
    used=${used%%[!0-9]*}
    free=$(df -Pk "$spool/" | sed -n '2s/.* \([0-9][0-9]*\)  *[0-9][0-9]*% .*/\1/p')
    [ "$used" -gt "$max_spool_kb" ] ||
        { [ "$used" -gt "$always_allowed_kb" ] && [ "$used" -gt "$free" ]; }
}

# Makes a deleted spool again, but not after `uninstall`, which deletes the script. Another hook may
# make it first.
restore_spool() {
    [ -O "$script" ] || return
    mkdir "$spool"
    [ -O "$spool" ]
}

# Under sudo, our files would be ones that the daemon can't read, and so would a new count of drops.
if [ ! -O "$spool" ] && ! restore_spool; then
    if [ -O "$script" ] || [ -f "$dropped" ]; then printf . >>"$dropped"; fi
    cat
    exit 0
fi
if ! create_event; then
    drop_event
    exit 0
fi

# A daemon measures the spool itself.
if daemon_is_alive; then
    if [ -s "$full" ] || ! fill_event; then drop_event; fi
    exit 0
fi

# The payload comes first, because the client kills its hooks when it exits.
fill_event
lost=$?
now=$(date +%s)
# The script is gone if `uninstall` ran meanwhile.
if claim_launch && [ -e "$script" ]; then
    # Only once for each launch, since the cost grows with the spool.
    if spool_is_full; then echo >|"$full"; else true >|"$full"; fi
    # Later releases read the launch command from this line, so keep its form.
    PATH=$client_path '@launch@' </dev/null
elif [ ! -w "${stamp%/*}" ] && spool_is_full; then
    lost=1
fi
if [ "$lost" != 0 ] || [ -s "$full" ]; then drop_event; fi
exit 0
