import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";

export const ROOT = path.resolve(import.meta.dirname, "../..");
export const BINARY = path.join(ROOT, "target/debug/pgtwice");
export const BROKEN = "create table notes (id int primary key);\n";
export const GUARDED = "create table if not exists notes (id int primary key);\n";

export const ENV = {
  ...process.env,
  PATH: `${path.dirname(BINARY)}:${path.join(ROOT, "node_modules/.bin")}:${process.env.PATH}`,
  PGTWICE_CACHE_DIR: path.join(ROOT, "target/tmp/cache"),
  GIT_CONFIG_GLOBAL: "/dev/null",
  GIT_AUTHOR_NAME: "Test",
  GIT_AUTHOR_EMAIL: "test@example.com",
  GIT_COMMITTER_NAME: "Test",
  GIT_COMMITTER_EMAIL: "test@example.com",
};

/** A temporary copy of a fixture, or an empty folder, that goes when the test ends. */
export function sandbox(t, fixture) {
  const root = fs.realpathSync(fs.mkdtempSync(path.join(tmpdir(), "ecosystem-")));
  t.after(() => fs.rmSync(root, { recursive: true, force: true }));
  if (fixture) fs.cpSync(path.join(ROOT, "fixtures", fixture), root, { recursive: true });
  return {
    root,
    read: (name) => fs.readFileSync(path.join(root, name), "utf8"),
    write(name, text) {
      fs.mkdirSync(path.dirname(path.join(root, name)), { recursive: true });
      fs.writeFileSync(path.join(root, name), text);
    },
    /** Asserts the exit code, and returns what was printed. */
    run([program, ...args], { exits = 0, env = {}, ...options } = {}) {
      const ran = spawnSync(program, args, { cwd: root, encoding: "utf8", env: { ...ENV, ...env }, ...options });
      const printed = `${ran.stdout}${ran.stderr}`;
      assert.equal(ran.status, exits, `${program} ${args.join(" ")}\n${ran.error ?? printed}`);
      return { stdout: ran.stdout, printed };
    },
  };
}

export function repository(t, fixture) {
  const box = sandbox(t, fixture);
  box.run(["git", "init", "--initial-branch=main"]);
  box.run(["git", "add", "."]);
  box.run(["git", "commit", "--allow-empty", "-m", "start"]);
  return box;
}

/** The code block of docs/git-and-ci.md that holds the text. */
export function example(text) {
  const page = fs.readFileSync(path.join(ROOT, "docs/git-and-ci.md"), "utf8");
  const block = [...page.matchAll(/^```\w+\n(.*?)^```/gms)].find(([, code]) => code.includes(text));
  assert.ok(block, text);
  return block[1];
}
