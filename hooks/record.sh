# shellcheck shell=sh disable=SC3013,SC3067  # dash, bash and busybox all have -nt and -O.
#
# The ctx-stats hook: puts its input into the spool, and starts the daemon if none runs.
# It prints nothing and exits 0 whatever happens, or the user would see an error on every event.
#
# Claude Code's own shell sources this file, and while the daemon runs the only other process is
# one `cat`. `ctx-stats install` fills in the paths, and overwrites any edit to its copy.

exec >/dev/null 2>&1
set +efu -C
umask 077

spool='@spool@'
lease='@lease@'
stamp='@stamp@'
script='@script@'
retry_seconds=60
most_spool_kb=1048576

client_path=$PATH
PATH=/usr/bin:/bin${PATH:+:$PATH}

# Makes an empty file under a name of its own: pids are reused, and containers share them.
# The redirection is on `true`, because a failed one on `:` or `exec` would end the shell.
create_event() {
    count=0
    until event=$spool/$$-$count.json && true >"$event"; do
        [ -e "$event" ] || return
        count=$((count + 1))
    done
}

# The daemon dates its lease ahead, and the new file tells the time. The daemon takes no empty
# file, so ask before filling it.
daemon_is_alive() {
    [ "$lease" -nt "$event" ] && read -r pid <"$lease" && kill -0 "$pid"
}

# The stamp holds the time of the last launch and, if the spool was full then, the word "full".
# A daemon that comes up deletes it.
launch_is_due() {
    launched='' fill=''
    read -r launched fill <"$stamp"
    case $launched in '' | 0* | *[!0-9]*) return 0 ;; esac
    [ "$now" -lt $((launched - retry_seconds)) ] || [ "$now" -ge $((launched + retry_seconds)) ]
}

# The spool is measured only once for each launch, since the cost grows with it.
write_stamp() {
    used=$(du -sk "$spool/")
    fill=''
    [ "${used%%[!0-9]*}" -gt "$most_spool_kb" ] && fill=full
    echo "$now $fill" >|"$stamp"
}

# Of many hooks at once, one wins. The lock's name changes with time, so that a hook killed
# while it holds the lock does not block the others for ever.
claim_launch() {
    launch_is_due && true >"$stamp.$((now / retry_seconds))" || return
    launch_is_due && write_stamp
    claimed=$?
    rm -f "$stamp".[0-9]*
    return "$claimed"
}

# Under sudo, our files would be ones that the daemon can't read.
[ -O "$spool" ] && create_event || exit 0

# Not `exec cat`: on a full disk, its failure would be the hook's.
# The C locale spares it from loading one.
if daemon_is_alive; then
    LC_ALL=C cat >>"$event"
    exit 0
fi

# The payload comes first, because the client kills its hooks when it exits.
cat >>"$event"
now=$(date +%s)
# The script is gone if `uninstall` ran meanwhile.
if claim_launch && [ -e "$script" ]; then
    PATH=$client_path '@launch@' </dev/null
elif [ "$fill" = full ]; then
    rm -f "$event"
fi
exit 0
