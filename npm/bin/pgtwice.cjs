#!/usr/bin/env node
// Starts the native binary, which npm installed as an optional dependency for this platform.

const { spawn } = require("node:child_process");
const { signals } = require("node:os").constants;

const COULD_NOT = 2;

/** @type {(message: string) => never} */
const fail = (message) => {
  console.error(`error: ${message}`);
  process.exit(COULD_NOT);
};

/** @returns {string} */
function binary() {
  const name = `pgtwice-${process.platform}-${process.arch}`;
  try {
    return require.resolve(`${name}/pgtwice`);
  } catch {
    fail(
      `The package ${name} is not installed. There are binaries for macOS and for Linux with glibc; ` +
        "if this is one of them, install again without --omit=optional. Elsewhere, build pgtwice with cargo.",
    );
  }
}

const child = spawn(binary(), process.argv.slice(2), { stdio: "inherit" });
// The binary stops its scratch server on each of these, so it must hear them and be waited for.
for (const signal of /** @type {const} */ (["SIGINT", "SIGTERM", "SIGHUP"])) {
  process.on(signal, () => child.kill(signal));
}
child.on("error", (error) => fail(`Cannot start pgtwice: ${error.message}`));
child.on("exit", (code, signal) => process.exit(signal ? 128 + signals[signal] : code));
