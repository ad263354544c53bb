import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import test from "node:test";
import { connect, ERAS } from "./clients.mjs";
import { postgres } from "./postgres.mjs";
import { sandbox } from "./support.mjs";

const SCHEMA = "create table users (id int primary key, name text); insert into users values (1, 'ada'), (2, 'bob');";
const RENAME = "update users set name = 'eve' where id = 2";
const CONFIG = `[targets]
shared = { url-env = "ROOT_DATABASE_URL", class = "shared", writes = true }
production = { url-env = "ROOT_DATABASE_URL", writes = true }
`;

const typesTheCode = ({ params }) => ({
  action: "accept",
  content: { code: params.message.match(/type (\w+)\.$/)[1] },
});

function project(t) {
  const box = sandbox(t);
  const server = postgres(t);
  const env = { ...server.env, PGTWICE_STATE_DIR: sandbox(t).root };
  const psql = (sql) => box.run([path.join(server.bin, "psql"), env.ROOT_DATABASE_URL, "-XAtc", sql]).stdout.trim();
  box.write("migrations/001_users.sql", SCHEMA);
  box.write("pgtwice.toml", CONFIG);
  psql(SCHEMA);
  return { box, env, psql, names: () => psql("select string_agg(name, ' ' order by id) from users") };
}

for (const era of ERAS) {
  test(`a person declines, approves and undoes a change over protocol ${era}`, async (t) => {
    const { box, env, names } = project(t);
    let person;
    const { tools, call, failure } = await connect(t, era, box, env, (request) => person(request));
    assert.equal(tools.find((tool) => tool.name === "apply_change")._meta["anthropic/requiresUserInteraction"], true);
    const propose = async (input) => {
      const { planId } = await call("propose_change", { target: "shared", ...input });
      return { target: input.target ?? "shared", planId };
    };

    const first = await propose({ sql: RENAME });
    for (const answer of [{ action: "cancel" }, { action: "accept", content: { code: first.planId } }]) {
      person = () => answer;
      assert.match(await failure("apply_change", first), /Nothing was approved/);
    }
    person = () => ({ action: "decline" });
    assert.match(await failure("apply_change", first), /declined/);
    person = typesTheCode;
    assert.match(await failure("apply_change", first), /declined/);
    const onProduction = await propose({ sql: RENAME, target: "production" });
    assert.match(await failure("apply_change", onProduction), /pgtwice db approve/);
    assert.equal(names(), "ada bob");

    const second = await propose({ sql: RENAME });
    assert.equal((await call("apply_change", second)).status, "applied");
    assert.equal(names(), "ada eve");
    await call("apply_change", await propose({ undo: second.planId }));
    assert.equal(names(), "ada bob");
    assert.match(await failure("apply_change", second), /works once/);
    assert.equal(names(), "ada bob");
    const { changes } = await call("get_change_history", { target: "shared" });
    assert.deepEqual(
      changes.map((change) => change.status),
      ["applied", "undone", "declined"],
    );
  });

  test(`what was not approved as it stands is refused over protocol ${era}`, async (t) => {
    const { box, env, psql, names } = project(t);
    const { call, failure } = await connect(t, era, box, env, typesTheCode);
    const { file } = await call("get_change_history");
    const rewrite = (name, edit) => fs.writeFileSync(name, edit(fs.readFileSync(name, "utf8")));
    const refusal = async (meanwhile) => {
      const { planId } = await call("propose_change", { target: "shared", sql: RENAME });
      meanwhile(planId);
      return failure("apply_change", { planId });
    };

    const earlier = `"time":"${new Date(Date.now() - 16 * 60_000).toISOString()}"`;
    assert.match(await refusal(() => rewrite(file, (log) => log.replace(/"time":"[^"]*"/, earlier))), /expired/);
    const alter = (id) => rewrite(path.join(file, `../plan-${id}.json`), (plan) => plan.replace("id = 2", "id = 1"));
    assert.match(await refusal(alter), /altered/);
    assert.match(await failure("propose_change", { target: "shared", sql: `${RENAME}; commit` }), /COMMIT/);
    assert.equal(names(), "ada bob");
    assert.match(
      await refusal(() => psql("update users set name = 'rob' where id = 2")),
      /not the one that was previewed/,
    );

    const other = sandbox(t, "demo");
    other.write("pgtwice.toml", CONFIG.replace('class = "shared"', 'class = "dev"'));
    const elsewhere = { projectPath: other.root, target: "shared", sql: RENAME };
    assert.match(await failure("propose_change", elsewhere), /where the server was started/);
    const unattended = await connect(t, era, box, env);
    const { planId } = await unattended.call("propose_change", { target: "shared", sql: RENAME });
    assert.match(await unattended.failure("apply_change", { planId }), /pgtwice db approve/);
    assert.equal(names(), "ada rob");
  });
}

test("the inspector finds the write tools' schemas portable", (t) => {
  const box = sandbox(t, "demo");
  box.write("pgtwice.toml", CONFIG);
  const inspector = ["mcp-inspector", "--cli", "pgtwice", "mcp", "--", "--method", "tools/list", "--strict"];
  const { stdout, printed } = box.run(inspector, { env: { MCP_INSPECTOR_SECRET_STORE: "memory" } });
  assert.match(stdout, /apply_change/);
  assert.doesNotMatch(printed.slice(stdout.length), /warn/i);
});
