#!/bin/sh
# Installs or upgrades ctx-stats in an environment of its own, and registers its hooks.
#
# Each run builds a new environment and only then points the link `current` at it, so a run that
# fails leaves the working install as it was. docs/install.md lists what is changed where.
set -eu
# Whoever could write in the environment would run code in every session.
umask 077

usage() {
    echo "Usage: ./install.sh [--project [FOLDER] | --all-projects] [--codex [--trust-hooks]]"
    echo "A first install records every project, or with --project only one. An upgrade keeps that"
    echo "choice, unless you pass --all-projects. Set PYTHON to choose the interpreter."
}

say() { printf '%s\n' "$*"; }

fail() {
    printf 'install.sh: %s\n' "$*" >&2
    exit 1
}

has() { command -v "$1" >/dev/null 2>&1; }

quote() { printf "'%s'" "$(printf '%s' "$1" | sed "s/'/'\\\\''/g")"; }

# Prints the interpreter itself and not a shim or a virtual environment, which may go away.
probe_python() {
    "$1" -I -c '
import sqlite3, sys
assert sys.version_info >= (3, 11)
sqlite3.connect(":memory:").execute("CREATE VIRTUAL TABLE probe USING fts5(text)")
print(sys._base_executable)' 2>/dev/null
}

find_python() {
    if [ -n "${PYTHON:-}" ]; then
        probe_python "$PYTHON" || fail "PYTHON=$PYTHON is not Python 3.11 or later with SQLite FTS5."
        return
    fi
    for name in python3 python3.14 python3.13 python3.12 python3.11 python; do
        probe_python "$name" && return
    done
    has uv || fail "Found no Python 3.11 or later with SQLite FTS5. Install one, or uv, and run this again."
    # A version range, for which uv finds a Python of its own.
    echo '>=3.11'
}

# Copies the checkout without .git, .venv and build/, which could bring deleted modules back.
copy_source() {
    for entry in "$checkout"/*; do
        case ${entry##*/} in
            build | dist | venv | node_modules | *.egg-info) ;;
            *) cp -R "$entry" "$source/" ;;
        esac
    done
    chmod -R u+w "$source"
}

# Prints the wheel's path with the extras of the environment being replaced, which may not run.
requirement() {
    "$fresh/bin/python" -I -c '
import glob, re, sys
from importlib.metadata import distributions

def plain(name):
    return re.sub(r"[-_.]+", "-", name).lower()

folders = glob.glob(glob.escape(sys.argv[1]) + "/lib/*/site-packages")
found = {plain(each.name): each for each in distributions(path=folders)}
needs = {}
for line in found["ctx-stats"].requires if "ctx-stats" in found else []:
    if match := re.match(r"([\w.-]+).*extra == .([\w-]+)", line):
        needs.setdefault(match[2], set()).add(plain(match[1]))
extras = ",".join(extra for extra in needs if needs[extra] <= set(found))
print(sys.argv[2] + (f"[{extras}]" if extras else ""))' "$current" "$scratch"/*.whl
}

# The wheel is built outside the home, and outside uv's cache there: setuptools takes a `$` or a
# brace in its environment's path for a variable.
build_with_uv() {
    uv venv --quiet --no-project --python "$python" "$fresh" &&
        TMPDIR=$scratch uv build --quiet --no-cache --wheel --python "$fresh/bin/python" \
            --out-dir "$scratch" "$source" &&
        uv pip install --quiet --python "$fresh/bin/python" "$(requirement)"
}

build_with_venv() {
    rm -rf "$fresh"
    # Debian packages ensurepip apart from Python.
    if "$python" -I -c 'import ensurepip' 2>/dev/null; then
        pip_python=$fresh/bin/python
        "$python" -I -m venv "$fresh" || return
    elif "$python" -I -m pip --version >/dev/null 2>&1; then
        pip_python=$python
        "$python" -I -m venv --without-pip "$fresh" || return
    else
        fail "$python has no pip. Install it (Debian, Ubuntu: apt install python3-venv), or uv, and run this again."
    fi
    "$python" -I -m venv --without-pip "$scratch/builder" &&
        pip_in "$scratch/builder" wheel --no-deps --wheel-dir "$scratch" "$source" &&
        pip_in "$fresh" install --no-user --no-compile "$(requirement)"
}

pip_in() {
    target=$1
    shift
    TMPDIR=$scratch "$pip_python" -I -m pip --python "$target/bin/python" \
        --quiet --disable-pip-version-check "$@"
}

build() {
    if has uv; then
        build_with_uv && return
        # uv does not read pip's settings, where a company's index or certificate may be.
        has "$python" || return
        say "uv could not build it. Trying venv and pip." >&2
    fi
    build_with_venv
}

# Compiles the modules now, so that no session waits for that. Nothing depends on this step.
precompile() { "$fresh/bin/python" -I -m compileall -qq -j 0 "$fresh/lib" || true; }

# Writes the command as a script, since a shebang line can't hold a long path or one with spaces.
write_command() {
    mkdir -p "$bin"
    {
        say '#!/bin/sh'
        say "[ -x $(quote "$current/bin/python") ] ||"
        say "    { echo 'ctx-stats: its Python has moved or gone. Run install.sh again.' >&2; exit 1; }"
        say "exec $(quote "$current/bin/python") -I -c $(quote "$entry_point") \"\$@\""
    } >"$program.new"
    chmod 700 "$program.new"
    mv -f "$program.new" "$program"
}

# Stops the daemon, which has the other environment's code loaded. Call it while `current` is not
# the new environment, or it would also rewrite the scripts, which a rollback may need as they are.
stop_daemon() { "$fresh/bin/python" -I -c "$entry_point" daemon stop >/dev/null 2>&1 || true; }

# Fails for version 0.1, whose `install` would hook every project, whatever was chosen.
keeps_scope() { "$program" install --help 2>/dev/null | grep -q -e --all-projects; }

register() {
    "$program" install "$@" && return
    if [ -z "$previous" ]; then
        again="$(quote "$program") install"
        for word; do again="$again $(quote "$word")"; done
        fail "The command is installed, but recording is not set up. Then run: $again"
    fi
    ln -sfn "$previous" "$current"
    stop_daemon
    { keeps_scope && "$program" install >/dev/null 2>&1; } ||
        "$program" daemon start >/dev/null 2>&1 || true
    fail "The upgrade was undone, and the earlier version is in place."
}

remove_other_environments() {
    for environment in "$environments"/env-*; do
        [ "$environment" = "$fresh" ] || rm -rf "$environment"
    done
}

clean_up() {
    rm -rf "$scratch"
    [ "$(readlink "$current")" = "${fresh##*/}" ] || rm -rf "$fresh"
}

explain_path() {
    found=$(command -v ctx-stats) || found=''
    [ "$found" != "$program" ] || return 0
    say
    if [ -n "$found" ]; then
        say "Another ctx-stats, $found, comes first on your PATH."
    else
        say "$bin is not on your PATH."
    fi
    say "Add this line to your shell's profile, and run it now:"
    # shellcheck disable=SC2016
    say '  export PATH="$HOME/.local/bin:$PATH"'
}

# Succeeds if any session has been recorded or imported.
has_sessions() {
    "$program" sessions --json 2>/dev/null |
        "$current/bin/python" -I -c 'import json, sys; sys.exit(not json.load(sys.stdin)["sessions"])' 2>/dev/null
}

codex=''
trust=''
for word; do
    shift
    case $word in
        --codex) codex=$word ;;
        --trust-hooks) trust=$word ;;
        *) set -- "$@" "$word" ;;
    esac
done
if [ -n "$trust" ] && [ -z "$codex" ]; then usage >&2 && exit 2; fi
case $#:${1:-} in
    0: | [12]:--project | 1:--project=* | 1:--all-projects) ;;
    *:-h | *:--help) usage && exit ;;
    *) usage >&2 && exit 2 ;;
esac

[ -n "${HOME:-}" ] || fail "HOME is not set, so there is nowhere to install to."
checkout=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)
[ -f "$checkout/pyproject.toml" ] || fail "Run this from a checkout of ctx-stats."
case ${XDG_DATA_HOME:-} in
    /*) environments=$XDG_DATA_HOME/ctx-stats-env ;;
    *) environments=${HOME%/}/.local/share/ctx-stats-env ;;
esac
current=$environments/current
fresh=$environments/env-$(date +%Y%m%d-%H%M%S)-$$
bin=${HOME%/}/.local/bin
program=$bin/ctx-stats
entry_point='import sys; from ctxstats.cli.main import main; sys.exit(main())'
previous=''
[ ! -x "$current/bin/python" ] || previous=$(readlink "$current")
python=$(find_python)

case ${TMPDIR:-} in
    '' | *[!A-Za-z0-9/._-]*) scratch=$(mktemp -d /tmp/ctx-stats-build.XXXXXX) ;;
    *) scratch=$(mktemp -d "$TMPDIR/ctx-stats-build.XXXXXX") ;;
esac
source=$scratch/source
trap clean_up EXIT
trap 'exit 130' HUP INT TERM

say "Building ctx-stats in $environments (this can take a minute)"
mkdir -p "$environments" "$source"
copy_source
if ! build || ! "$fresh/bin/python" -I -c "$entry_point" --help >/dev/null; then
    fail "The build failed, for the reason above. Nothing was changed."
fi

precompile
write_command
stop_daemon
ln -sfn "${fresh##*/}" "$current"
say "Installed $program"
register "$@" ${codex:+"$codex"} ${trust:+"$trust"}
remove_other_environments

say
# The install is complete, whatever becomes of its first screen.
if has_sessions; then "$program" || true; else "$program" demo || true; fi
explain_path
