#!/bin/sh
# PostgreSQL on port 5432, with no password, and with the tables of the SQL file that is named, if any.
set -eu
PATH=$PATH:$(echo /usr/lib/postgresql/*/bin | tr ' ' :)
data=$(mktemp -d)
# It refuses to run as root.
as=
if [ "$(id -u)" = 0 ]; then
    chown 65534 "$data"
    as="setpriv --reuid=65534 --regid=65534 --clear-groups"
fi
exec <"${1:-/dev/null}"
cd "$data"
$as initdb --pgdata . --username postgres --auth trust --encoding UTF8 --no-sync --wal-segsize 1 >/dev/null </dev/null
$as postgres --single -j -D . -F -c exit_on_error=on postgres >/dev/null
exec $as postgres -D . -k "$data" -F
