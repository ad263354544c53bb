import assert from "node:assert/strict";
import { Client as ModernClient } from "@modelcontextprotocol/client";
import { StdioClientTransport as ModernTransport } from "@modelcontextprotocol/client/stdio";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { BINARY, ENV } from "./support.mjs";

export const ERAS = ["2025-11-25", "2026-07-28"];

/** The official SDK's client, on a server started in the sandbox. `person` answers its elicitations. */
export async function connect(t, era, box, env = {}, person = undefined) {
  const isModern = era === ERAS[1];
  const info = { name: "test", version: "1" };
  const capabilities = person ? { elicitation: { form: {} } } : {};
  const server = { command: BINARY, args: ["mcp"], env: { ...ENV, ...env }, cwd: box.root };
  const client = isModern
    ? new ModernClient(info, { capabilities, versionNegotiation: { mode: "auto" } })
    : new Client(info, { capabilities });
  if (person) client.setRequestHandler(isModern ? "elicitation/create" : ElicitRequestSchema, person);
  await client.connect(isModern ? new ModernTransport(server) : new StdioClientTransport(server));
  t.after(() => client.close());
  assert.equal(client.getNegotiatedProtocolVersion?.() ?? ERAS[0], era);
  // Once it has listed the tools, the SDK checks each result against its schema.
  const { tools } = await client.listTools();
  const raw = async (name, input, isError) => {
    assert.ok(tools.find((tool) => tool.name === name).outputSchema);
    const result = await client.callTool({ name, arguments: { projectPath: box.root, ...input } });
    assert.equal(result.isError, isError, result.content[0].text);
    return result;
  };
  return {
    client,
    tools,
    call: async (name, input) => (await raw(name, input, false)).structuredContent.data,
    failure: async (name, input) => (await raw(name, input, true)).content[0].text,
  };
}
