#!/bin/sh
# Installs what building and testing need beside Rust and make, saying so first.
set -eu

has() { command -v "$1" >/dev/null 2>&1; }

any_exists() {
  for path in "$@"; do [ -e "$path" ] && return 0; done
  return 1
}

missing=""
has cc || missing="$missing compiler"
has ps || missing="$missing procps"
has git || missing="$missing git"
# libclang-cpp, which other programs bring, is another library.
[ -n "${LIBCLANG_PATH:-}" ] || [ "$(uname)" = Darwin ] ||
  any_exists /usr/lib/llvm-*/lib/libclang.so* /usr/lib*/libclang.so* || missing="$missing libclang"
[ -n "${PGTWICE_PG_BIN:-}" ] || has initdb ||
  any_exists /usr/lib/postgresql/*/bin/initdb /usr/pgsql-*/bin/initdb /opt/homebrew/opt/postgresql*/bin/initdb \
    /usr/local/opt/postgresql*/bin/initdb /Applications/Postgres.app/Contents/Versions/*/bin/initdb ||
  missing="$missing postgresql"
[ -n "$missing" ] || exit 0

as_root=""
[ "$(id -u)" = 0 ] || as_root=sudo

# Takes the installing command, then the packages for the compiler, libclang and PostgreSQL.
install_with() {
  packages=$(echo "$missing" | sed "s/compiler/$2/; s/libclang/$3/; s/postgresql/$4/")
  echo "Missing:$missing. Running: $1$packages"
  # shellcheck disable=SC2086 # Both are lists of words.
  $1 $packages
}

if has apt-get; then
  echo "Missing:$missing. Running: $as_root apt-get update"
  $as_root apt-get update -qq
  install_with "$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq" build-essential libclang-dev postgresql
elif has dnf; then
  install_with "$as_root dnf install -y" gcc clang-devel "postgresql-server postgresql-contrib"
elif has pacman; then
  install_with "$as_root pacman -S --needed --noconfirm" gcc clang postgresql
elif has brew; then
  install_with "brew install" llvm llvm postgresql@18
else
  echo "Missing:$missing. Install these with your package manager, then run make again." >&2
  exit 1
fi
