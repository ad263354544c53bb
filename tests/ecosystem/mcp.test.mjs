import assert from "node:assert/strict";
import test from "node:test";
import { connect, ERAS } from "./clients.mjs";
import { BINARY, BROKEN, sandbox } from "./support.mjs";

for (const era of ERAS) {
  test(`the official SDK analyzes, fixes, tests and validates over protocol ${era}`, async (t) => {
    const box = sandbox(t, "projects/js-config");
    const { call, failure } = await connect(t, era, box);

    box.write("db/changes/current.sql", BROKEN);
    assert.equal((await call("analyze_migration_safety")).idempotency.verdict, "not-idempotent");
    assert.equal((await call("test_migration_idempotency")).test.verdict, "error");
    const fix = await call("suggest_idempotency_fixes", { migrationContent: BROKEN });
    assert.ok(fix.complete && fix.verified);
    box.write("db/changes/current.sql", fix.fixedSql);
    assert.equal((await call("test_migration_idempotency", { iterations: 2 })).test.passed, true);
    assert.equal((await call("validate_all_migrations", { includeIdempotencyTest: true })).passed, true);

    box.write("db/changes/current.sql", Array.from({ length: 300 }, (_, n) => `create table t${n} ();`).join("\n"));
    for (const name of ["analyze_migration_safety", "validate_all_migrations"]) {
      assert.equal((await call(name)).truncated, true);
    }
    await failure("test_migration_idempotency", { iterations: 1 });
  });
}

test("the inspector finds every schema portable", (t) => {
  const inspector = ["mcp-inspector", "--cli", BINARY, "mcp", "--", "--method", "tools/list", "--strict"];
  const { stdout, printed } = sandbox(t).run(inspector, { env: { MCP_INSPECTOR_SECRET_STORE: "memory" } });
  assert.match(stdout, /validate_all_migrations/);
  assert.doesNotMatch(printed.slice(stdout.length), /warn/i);
});
