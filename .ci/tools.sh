# shellcheck shell=bash
# Sourced from the top of the repository.

TOOLS="$PWD/target/tools"

# Puts a program on PATH, from the conda-forge package of the same name or the one named second.
need() {
  local prefix="$TOOLS/$1"
  command -v "$1" >/dev/null && return
  [ -x "$prefix/bin/$1" ] || micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "${2:-$1}"
  export PATH="$PATH:$prefix/bin"
}

# Not under target/, which the server's user may be unable to reach.
export SERVERS="${SERVERS:-/tmp/pgtwice-test-servers}"

# Puts a major version's binaries in $SERVERS/VERSION/bin.
need_postgres() {
  [ -x "$SERVERS/$1/bin/postgres" ] || micromamba create --yes --quiet --prefix "$SERVERS/$1" --channel conda-forge "postgresql=$1"
}
