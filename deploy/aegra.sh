#!/usr/bin/env bash
# Serves every method on Aegra, over PostgreSQL. See docs/server.md.
#
#   deploy/aegra.sh install   make a Python 3.12 environment with Aegra and this package
#   deploy/aegra.sh start     start PostgreSQL if need be, then run Aegra in the foreground
#   deploy/aegra.sh stop      stop PostgreSQL
set -euo pipefail

repository=$(cd "$(dirname "$0")/.." && pwd)
environment=$(realpath -m "${AEGRA_ENV:-$repository/.aegra}")
# PostgreSQL will not run as root, so root's data goes where another account can reach it.
if ((EUID == 0)); then default=/var/lib; else default=$HOME/.local/share; fi
data=$(realpath -m "${AEGRA_DATA:-$default/induct-learn}")

fail() {
    echo "$1" >&2
    exit 1
}

as_database_owner() {
    if ((EUID == 0)); then (cd / && runuser -u "$(stat -c %U "$data")" -- "$@"); else "$@"; fi
}

postgres_tool() {
    local tool
    for tool in "$environment/bin/$1" /usr/lib/postgresql/*/bin/"$1" "$(command -v "$1")"; do
        if as_database_owner test -x "$tool"; then
            as_database_owner "$tool" "${@:2}"
            return
        fi
    done
    fail "Cannot run $1. Install PostgreSQL (apt-get install postgresql), or set DATABASE_URL."
}

install_aegra() {
    if [[ -x $environment/bin/python ]]; then
        :
    elif command -v micromamba >/dev/null; then
        micromamba create -q -y -p "$environment" -c conda-forge python=3.12 pip postgresql
    elif command -v python3.12 >/dev/null; then
        python3.12 -m venv "$environment"
    elif command -v uv >/dev/null; then
        uv venv --seed --python 3.12 "$environment"
    else
        fail "Aegra needs Python 3.12. Install python3.12, uv or micromamba."
    fi
    "$environment/bin/python" -m pip install -q "aegra-api>=0.11,<0.12" \
        "$repository[${EXTRAS:-audio,images}]"
}

start_postgres() {
    if [[ ! -e $data/postgres/PG_VERSION ]]; then
        mkdir -p "$data"
        [[ -z $(ls -A "$data") ]] || fail "$data is not empty. Set AEGRA_DATA to a new folder."
        chmod 700 "$data"
        if ((EUID == 0)); then
            id induct-learn &>/dev/null || useradd --system --shell /usr/sbin/nologin induct-learn
            chown induct-learn "$data"
        fi
        postgres_tool initdb -D "$data/postgres" -U aegra -A trust -E UTF8 --no-locale >/dev/null
    fi
    # No TCP port: the only way in is a socket in a folder that nobody else can open.
    postgres_tool pg_ctl -D "$data/postgres" status >/dev/null ||
        postgres_tool pg_ctl -D "$data/postgres" -l "$data/postgres.log" -s -w \
            -o "-h '' -p 5432 -k '$data'" start
    export PGHOST=$data PGPORT=5432 DATABASE_URL=postgresql://aegra@/postgres
}

start_aegra() {
    [[ -x $environment/bin/uvicorn ]] || fail "Aegra is not installed. Run: $0 install"
    cd "$repository"
    # Aegra serves everyone if it cannot load the keys' module, so try that first.
    "$environment/bin/python" graphs/server/auth.py
    [[ -n ${DATABASE_URL:-} ]] || start_postgres
    export AEGRA_CONFIG=$repository/langgraph.deploy.json CRON_ENABLED=false
    exec "$environment/bin/uvicorn" aegra_api.main:app \
        --host "${AEGRA_HOST:-127.0.0.1}" --port "${AEGRA_PORT:-2026}"
}

case ${1:-} in
install) install_aegra ;;
start) start_aegra ;;
stop) postgres_tool pg_ctl -D "$data/postgres" -s -m fast stop ;;
*) fail "Usage: $0 install|start|stop" ;;
esac
