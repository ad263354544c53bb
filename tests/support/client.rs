//! An MCP client that speaks plain JSON-RPC.

// Each binary uses its own part of this.
#![allow(dead_code)]

use std::io::{BufRead, BufReader, Lines, Write};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::support::{BINARY, Sandbox};

pub struct Client {
    pub server: Child,
    replies: Lines<BufReader<ChildStdout>>,
    pub scratch: tempfile::TempDir,
}

impl Client {
    pub fn start(sandbox: &Sandbox) -> Self {
        Self::of(sandbox.command(BINARY))
    }

    pub fn of(mut command: Command) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        std::fs::set_permissions(&scratch, std::fs::Permissions::from_mode(0o755)).unwrap();
        command.arg("mcp").env("PGTWICE_SCRATCH_DIR", scratch.path()).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut server = command.spawn().unwrap();
        let mut client = Self { replies: BufReader::new(server.stdout.take().unwrap()).lines(), server, scratch };
        let hello = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "t", "version": "1" } });
        client.send(json!({ "id": 0, "method": "initialize", "params": hello }));
        client.receive();
        client.send(json!({ "method": "notifications/initialized" }));
        client
    }

    pub fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        writeln!(self.server.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    pub fn receive(&mut self) -> Value {
        serde_json::from_str(&self.replies.next().unwrap().unwrap()).unwrap()
    }

    /// Asks for progress if `id` is not 1.
    pub fn begin(&mut self, id: u32, tool: &str, mut arguments: Value) {
        arguments.as_object_mut().unwrap().entry("projectPath").or_insert(".".into());
        let meta = if id == 1 { json!({}) } else { json!({ "progressToken": id }) };
        self.send(json!({ "id": id, "method": "tools/call", "params": { "name": tool, "arguments": arguments, "_meta": meta } }));
    }

    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.begin(1, tool, arguments);
        self.receive()["result"].take()
    }

    #[track_caller]
    pub fn data(&mut self, tool: &str, arguments: Value) -> Value {
        let mut result = self.call(tool, arguments);
        assert_eq!(result["isError"], false, "{result}");
        result["structuredContent"]["data"].take()
    }

    #[track_caller]
    pub fn error(&mut self, tool: &str, arguments: Value) -> String {
        let result = self.call(tool, arguments);
        assert_eq!((&result["isError"], &result["structuredContent"]), (&true.into(), &Value::Null), "{result}");
        result["content"][0]["text"].as_str().unwrap().to_owned()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        drop(self.server.stdin.take());
        self.server.wait().unwrap();
    }
}
