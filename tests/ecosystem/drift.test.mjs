import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import test from "node:test";
import { connect, ERAS } from "./clients.mjs";
import { postgres } from "./postgres.mjs";
import { ROOT, repository, sandbox } from "./support.mjs";

const GRAPHILE = ["node", path.join(ROOT, "node_modules/graphile-migrate/dist/cli.js")];
const CURRENT = "migrations/current.sql";
const BINARIES = ["14", "18"].map((version) => path.join(process.env.SERVERS, version, "bin"));
const TARGET = '[targets.dev]\nurl-env = "DATABASE_URL"\nclass = "dev"\n';

const headlines = (differences) => differences.map(({ status, kind, name }) => `${status} ${kind} ${name}`);

function data(box, args, options) {
  return JSON.parse(box.run(["pgtwice", ...args, "--format=json"], options).stdout).data;
}

test("an edit that IF NOT EXISTS skips is found before and after it reaches the database", (t) => {
  const box = repository(t, "demo");
  const { env } = postgres(t);
  const graphile = (...args) => box.run([...GRAPHILE, ...args], { env });
  const drift = (exits) => data(box, ["drift"], { env, exits });
  box.write(CURRENT, "create table if not exists app.notes (id int primary key);\n");
  box.run(["git", "commit", "-am", "notes"]);
  graphile("reset", "--erase");
  assert.deepEqual(drift(0).pending, [CURRENT]);
  graphile("watch", "--once");
  assert.deepEqual(drift(0).pending, []);

  box.write(CURRENT, "create table if not exists app.notes (id int primary key, body text);\n");
  const missing = ["missing column body"];
  assert.deepEqual(headlines(data(box, ["test", "--from", "HEAD"], { env, exits: 1 }).from.differences), missing);
  graphile("watch", "--once");
  assert.deepEqual(headlines(drift(1).differences), missing);
  graphile("commit");
  assert.deepEqual(headlines(drift(1).differences), missing);
  graphile("reset", "--erase");
  assert.equal(drift(0).verdict, "match");
});

for (const real of BINARIES) {
  test(`what graphile-migrate builds with ${real} matches on each scratch version`, (t) => {
    const server = postgres(t, { PGTWICE_PG_BIN: real });
    const env = { ...server.env, CLINIC_READER: "clinic_reader" };
    for (const name of fs.readdirSync(path.join(ROOT, "fixtures/projects"))) {
      const box = sandbox(t, `projects/${name}`);
      const matches = (scratch) => box.run(["pgtwice", "drift", "--pg-bin", scratch], { env });
      box.run([...GRAPHILE, "reset", "--erase"], { env });
      matches(real);
      box.run([...GRAPHILE, "watch", "--once"], { env });
      BINARIES.forEach(matches);
    }
  });
}

const REWORDED = `create table a (id int, kind varchar(9) check (kind in ('x', 'y'))); create table b (id int, a int);
create view counted as select id, kind in ('x', 'y') as known, (select count(*) from b where b.a = aa.id) from a aa;
create materialized view kept as select (select max(id) from b) as top, x.id from a x where x.id > 1;
create view on_top as select top from kept union select 1;
create function f() returns bigint begin atomic select (select max(id) from b) + x.id from a x; end;
create policy p on a using (exists (select from b where b.a = a.id));`;

test("how each version prints a query is no drift, and another query is", (t) => {
  const box = sandbox(t);
  for (const [real, scratch] of [BINARIES, BINARIES.toReversed()]) {
    const url = postgres(t, { PGTWICE_PG_BIN: real }).env.ROOT_DATABASE_URL;
    const drift = (exits) => data(box, ["drift", "--url", url, "--pg-bin", scratch], { exits });
    box.run([path.join(real, "psql"), url, "-Xc", REWORDED]);
    box.write("migrations/001_views.sql", REWORDED);
    drift(0);
    box.write("migrations/001_views.sql", REWORDED.replace("b.a = aa.id", "b.a = b.id"));
    assert.deepEqual(headlines(drift(1).differences), ["different view public.counted"]);
  }
});

for (const era of ERAS) {
  test(`the tools that measure and read work over protocol ${era}`, async (t) => {
    const box = sandbox(t, "demo");
    const { env } = postgres(t);
    box.write("pgtwice.toml", TARGET);
    box.run([...GRAPHILE, "reset", "--erase"], { env });
    const { client, tools, call, failure } = await connect(t, era, box, env);
    assert.ok(!tools.some((tool) => /change/.test(tool.name)));

    const sql = "alter table app.posts add rank float default random()";
    const impact = await call("simulate_impact", { sql, target: "dev" });
    assert.deepEqual([impact.tables[0].rewrites, impact.tables[0].estimatedRows], [true, 0]);
    assert.equal((await call("generate_rollback", { sql })).complete, true);
    assert.equal((await call("check_schema_drift")).verdict, "match");
    assert.ok((await call("inspect_schema", { table: "posts" })).table.foreignKeys.length);
    const answer = await call("query", { sql: "select $1::int = any($2)", params: [2, [1, 2]], expect: true });
    assert.equal(answer.check.result, "PASS");
    assert.match(await failure("query", { sql: "delete from app.posts" }), /Refused/);
    assert.match(await failure("query", { sql: "select 1", target: env.DATABASE_URL }), /no target of that name/);

    const { resources } = await client.listResources();
    assert.equal(resources.length, 2);
    for (const { uri } of resources) {
      assert.match((await client.readResource({ uri })).contents[0].text, /table app\.posts.*\n {2}column id/);
    }
  });
}
