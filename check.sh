#!/bin/sh
# Installs what the checks need, then runs them all. Arguments go to pytest, and paths among
# them are relative to the checkout.
set -eu
CDPATH='' cd -- "$(dirname -- "$0")"

bin=$PWD/.venv/bin
installed_from=.venv/installed-pyproject.toml
failed=

# Or each worker would compile every module, and rewrite every test's asserts, on every run.
unset PYTHONDONTWRITEBYTECODE

has() { command -v "$1" >/dev/null 2>&1; }

find_python() {
    for python in python3 python3.14 python3.13 python3.12 python3.11 python; do
        if "$python" -I -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$python"
            return
        fi
    done
    echo "check.sh: found neither uv nor Python 3.11 or later. Install one of them." >&2
    return 1
}

# An environment breaks when its Python is removed, or when the checkout is moved or copied.
venv_works() {
    "$bin/python" -I -c '
import os, sys, ctxstats, importlinter, mypy, pytest, ruff, xdist
sys.exit(not os.path.samefile(ctxstats.__path__[0], "."))' 2>/dev/null
}

make_venv() {
    rm -rf .venv
    if has uv; then
        uv venv --quiet --python '>=3.11' .venv
    else
        python=$(find_python)
        "$python" -I -m venv .venv
    fi
}

pip_install() {
    # An environment that uv made has no pip.
    "$bin/python" -I -c 'import pip' 2>/dev/null || "$bin/python" -I -m ensurepip >/dev/null
    "$bin/python" -I -m pip install --quiet --disable-pip-version-check "$@"
}

install_project() {
    echo "Installing the project and its tools into .venv" >&2
    uv=$(command -v uv) || uv=$bin/uv
    [ -x "$uv" ] || pip_install "$(grep -o 'uv==[0-9.]*' pyproject.toml)"
    # uv is far quicker, but does not read pip's settings, where a company's index may be.
    "$uv" pip install --quiet --python "$bin/python" -e '.[dev]' || pip_install -e '.[dev]'
    cp pyproject.toml "$installed_from"
}

# The tests of the report page need a browser. They skip without one, and CI skips nothing.
install_chromium() {
    if has chromium || has chromium-browser || has google-chrome || [ -n "${CHROMIUM:-}" ]; then
        return
    fi
    if [ "$(id -u)" = 0 ] && has apt-get; then
        echo "Installing Chromium with apt-get" >&2
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends chromium >/dev/null
    fi
}

# So do the team's tests without ClickHouse. They start servers of their own, and need no service.
install_clickhouse() {
    if has clickhouse-server || has /usr/sbin/clickhouse-server || [ -n "${CLICKHOUSE_SERVER:-}" ]; then
        return
    fi
    if [ "$(id -u)" = 0 ] && has apt-get && apt-get update -qq &&
        apt-cache show clickhouse-server 2>/dev/null | grep -q '^Version'; then
        echo "Installing ClickHouse with apt-get" >&2
        DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
            clickhouse-server openssl >/dev/null
        invoke-rc.d clickhouse-server stop >/dev/null 2>&1 || true
        update-rc.d clickhouse-server disable
    else
        echo "Skipping the tests that need ClickHouse. To run them, install Debian's" \
            "clickhouse-server, or set CLICKHOUSE_SERVER to that program's path."
    fi
}

# One after the other, since apt takes a lock.
install_programs() {
    install_chromium
    install_clickhouse
}

check() {
    name=$1
    shift
    echo "== $name"
    "$@" || failed="$failed, $name"
}

# start JOB COMMAND… runs it in the background. `finish JOB` prints its output and has its status.
start() {
    job=$1
    shift
    "$@" >"$jobs/$job.log" 2>&1 &
    echo $! >"$jobs/$job.pid"
}

finish() {
    status=0
    wait "$(cat "$jobs/$1.pid")" || status=$?
    cat "$jobs/$1.log"
    return "$status"
}

# pytest exits 5 when it selects nothing, which is a fault only if both runs do.
run_tests() {
    offline=0 online=0
    "$bin/python" -I tests/support/rig/network.py \
        "$bin/pytest" -q -n auto --no-fold-skipped --installs=none "$@" || offline=$?
    echo "== pytest, the tests that install from the package index"
    finish installs || online=$?
    case $offline,$online in
        0,0 | 0,5 | 5,0) return 0 ;;
        *) return 1 ;;
    esac
}

jobs=$(mktemp -d)
trap 'rm -rf "$jobs"' EXIT
trap 'exit 130' HUP INT TERM

# Whatever waits on the network runs beside the rest.
start programs install_programs
venv_works || make_venv
cmp -s pyproject.toml "$installed_from" || install_project
start clients env PYTHONPATH=tests/support "$bin/python" -P -m rig
start installs nice -n 5 "$bin/pytest" -q --no-fold-skipped --installs=only \
    -o cache_dir=.pytest_cache/installs "$@"

# mypy knows a package by its folder's name, and the checkout may have any.
mkdir -p .venv/mypy-path
[ -L .venv/mypy-path/ctxstats ] || ln -s ../.. .venv/mypy-path/ctxstats

check "ruff check" "$bin/ruff" check
check "ruff format" "$bin/ruff" format --check
check mypy "$bin/mypy"
check lint-imports "$bin/lint-imports"
check "Chromium and ClickHouse" finish programs
check "real clients" finish clients
check pytest run_tests "$@"

if [ -n "$failed" ]; then
    echo "Failed:${failed#,}" >&2
    exit 1
fi
echo "All checks passed."
