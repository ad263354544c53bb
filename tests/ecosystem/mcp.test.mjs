import assert from "node:assert/strict";
import test from "node:test";
import { Client as ModernClient } from "@modelcontextprotocol/client";
import { StdioClientTransport as ModernTransport } from "@modelcontextprotocol/client/stdio";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { BINARY, BROKEN, ENV, sandbox } from "./support.mjs";

const INFO = { name: "test", version: "1" };
const ERAS = {
  "2025-11-25": (server) => [new Client(INFO), new StdioClientTransport(server)],
  "2026-07-28": (server) => [
    new ModernClient(INFO, { versionNegotiation: { mode: "auto" } }),
    new ModernTransport(server),
  ],
};

for (const [era, make] of Object.entries(ERAS)) {
  test(`the official SDK analyzes, fixes, tests and validates over protocol ${era}`, async (t) => {
    const box = sandbox(t, "projects/js-config");
    const [client, transport] = make({ command: BINARY, args: ["mcp"], env: ENV, cwd: box.root });
    await client.connect(transport);
    t.after(() => client.close());
    assert.equal(client.getNegotiatedProtocolVersion?.() ?? "2025-11-25", era);
    // Once it has listed the tools, the SDK checks each result against its schema.
    const { tools } = await client.listTools();
    const raw = (name, input) => client.callTool({ name, arguments: { projectPath: box.root, ...input } });
    const call = async (name, input) => {
      assert.ok(tools.find((tool) => tool.name === name).outputSchema);
      const result = await raw(name, input);
      assert.equal(result.isError, false, result.content[0].text);
      return result.structuredContent.data;
    };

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
    assert.equal((await raw("test_migration_idempotency", { iterations: 1 })).isError, true);
  });
}

test("the inspector finds every schema portable", (t) => {
  const inspector = ["mcp-inspector", "--cli", BINARY, "mcp", "--", "--method", "tools/list", "--strict"];
  const { stdout, printed } = sandbox(t).run(inspector, { env: { MCP_INSPECTOR_SECRET_STORE: "memory" } });
  assert.match(stdout, /validate_all_migrations/);
  assert.doesNotMatch(printed.slice(stdout.length), /warn/i);
});
