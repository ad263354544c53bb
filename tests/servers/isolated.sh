#!/usr/bin/env bash
# Starts a private Docker daemon, a registry and a TLS server, then runs its arguments.
# `run` gives it namespaces of its own, so nothing here reaches the machine's network or outlives it.
set -euo pipefail

export PATH="$SERVERS/docker/usr/sbin:$SERVERS/docker/usr/bin:$PATH"
busybox="$SERVERS/docker/bin/busybox"
postgres=$(realpath "$SERVERS/18")
"$busybox" ip link set lo up
mount -t tmpfs tmpfs /run
work=/run/test
mkdir -p "$work"/{full,image/bin,image/etc,tls}
mount -t tmpfs -o size=80m tmpfs "$work/full"

wait_for() {
  for _ in $(seq 300); do
    "$@" >/dev/null 2>&1 && return
    sleep 0.1
  done
  tail "$work"/*.log >&2
  return 1
}

start_docker() {
  export DOCKER_HOST="unix://$work/docker.sock" DOCKER_CONFIG="$work/client"
  echo '{}' >"$work/daemon.json"
  env -u HTTP_PROXY -u HTTPS_PROXY -u http_proxy -u https_proxy \
    dockerd --config-file "$work/daemon.json" --data-root "$work/docker" --host "$DOCKER_HOST" \
    --storage-driver vfs --iptables=false >"$work/docker.log" 2>&1 &
  printf 'version: 0.1\nstorage: {inmemory: {}}\nhttp: {addr: "127.0.0.1:5000"}\n' >"$work/registry.yml"
  docker-registry serve "$work/registry.yml" >"$work/registry.log" 2>&1 &
  wait_for docker info
}

# An image with the interface of the official one, which is only in the registry, so that pgtwice has to pull it.
publish_image() {
  local root="$work/image"
  cp "$busybox" "$root/bin/sh"
  echo 'postgres:x:999:999::/:/bin/sh' >"$root/etc/passwd"
  {
    printf '%s\n' "$postgres"/bin/{postgres,initdb} "$postgres"/lib/{plpgsql,dict_snowball,citext}.so "$postgres/share"
    ldd "$postgres"/bin/{postgres,initdb} | grep -o '/[^ :]* ' | xargs realpath --no-symlinks
  } | sort -u | xargs cp --recursive --dereference --parents --target-directory "$root"
  cat >"$root/entrypoint" <<'SCRIPT'
#!/bin/sh
set -e
echo "$POSTGRES_PASSWORD" >/dev/shm/password
initdb --username "$POSTGRES_USER" --pwfile /dev/shm/password $POSTGRES_INITDB_ARGS
echo 'host all all all scram-sha-256' >>"$PGDATA/pg_hba.conf"
exec "$@" -c 'listen_addresses=*'
SCRIPT
  chmod 755 "$root/entrypoint"
  mkdir -p "$root/tmp" && chmod 1777 "$root/tmp"
  export TEST_IMAGE=127.0.0.1:5000/postgres:18
  tar -C "$root" -c . | docker import --change 'ENTRYPOINT ["/entrypoint"]' --change 'USER postgres' \
    --change "ENV PATH=$postgres/bin:/bin" - "$TEST_IMAGE" >/dev/null
  wait_for docker push "$TEST_IMAGE"
  docker rmi "$TEST_IMAGE" >/dev/null
}

# The role `secure` must use TLS, `certified` a client certificate, and `clear` no TLS.
start_tls_server() (
  cd "$work/tls"
  certify() {
    openssl req -x509 -newkey rsa:2048 -nodes -subj "/CN=$1" -keyout "$1.key" -out "$1.crt" "${@:2}" 2>/dev/null
  }
  certify authority
  certify stranger
  certify localhost -CA authority.crt -CAkey authority.key -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE
  certify certified -CA authority.crt -CAkey authority.key -addext basicConstraints=CA:FALSE
  chown -R nobody .
  as_nobody() { setpriv --reuid nobody --regid nogroup --clear-groups "$postgres/bin/$1" "${@:2}" >/dev/null; }
  as_nobody initdb --no-sync --auth trust --username postgres data
  printf '%s\n' 'local all all trust' 'hostssl all secure all scram-sha-256' 'hostssl all certified all cert' \
    'hostnossl all clear all trust' >data/pg_hba.conf
  as_nobody pg_ctl start -D data -l log \
    -o "-k $PWD -c ssl=on -c ssl_cert_file=../localhost.crt -c ssl_key_file=../localhost.key -c ssl_ca_file=../authority.crt"
  as_nobody psql -h "$PWD" -U postgres -c "create user secure password 'secret'; create user certified; create user clear"
)

start_docker
publish_image
start_tls_server
TEST_FOLDER="$work" PGTWICE_PG_BIN="$postgres/bin" "$@"
