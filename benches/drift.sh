#!/usr/bin/env bash
# Times a warm `pgtwice drift` on 2,000 tables beside two runs of pg_dump.
# Usage: benches/drift.sh URL, where URL is an empty database that may be filled. Needs pgtwice, psql and pg_dump on PATH.
set -euo pipefail
url=$1
project=$(mktemp -d)
trap 'rm -rf "$project"' EXIT
mkdir "$project/migrations"

for n in $(seq 0 1999); do
  echo "create table t$n (id bigint generated always as identity primary key, name text not null,
    at timestamptz default now(), n int check (n > 0), parent bigint references t$((n > 0 ? n - 1 : 0)));
    create index on t$n (parent);" >>"$project/migrations/$((10 + n / 100))_tables.sql"
done
cat "$project"/migrations/* | psql -Xq -v ON_ERROR_STOP=1 "$url"
psql -Xq -c "vacuum analyze" "$url"

pgtwice drift --project "$project" --url "$url"
for _ in 1 2 3 4 5; do
  TIMEFORMAT="drift        %R s"
  time pgtwice drift --project "$project" --url "$url" >/dev/null
  TIMEFORMAT="two pg_dumps %R s"
  time for _ in 1 2; do pg_dump --schema-only "$url" >/dev/null; done
done
