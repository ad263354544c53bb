import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import test from "node:test";
import { pathToFileURL } from "node:url";
import { BINARY, BROKEN, ROOT, repository, sandbox } from "./support.mjs";

// Without the built binary on it.
const env = { PATH: process.env.PATH };

test("the npm packages install with no script, and work", (t) => {
  const packed = sandbox(t);
  packed.run(["node", path.join(ROOT, "npm/pack.mjs"), packed.root, BINARY]);
  const box = repository(t, "demo");
  box.write("package.json", "{}");
  const tarballs = fs.readdirSync(packed.root).map((name) => path.join(packed.root, name));
  box.run(["npm", "install", "--offline", "--ignore-scripts", "--no-audit", "--save-dev", ...tarballs], { env });
  assert.match(box.run(["npx", "--no-install", "pgtwice", "test"], { env }).stdout, /idempotent/);

  box.run(["npx", "--no-install", "pgtwice", "install", "git-hook"], { env });
  assert.match(box.read(".git/hooks/pre-commit"), /^\.\/node_modules\/\.bin\/pgtwice check/m);
  box.write("migrations/current.sql", BROKEN);
  assert.match(box.run(["git", "commit", "-am", "x"], { env, exits: 1 }).printed, /pgtwice check failed/);
});

test("cargo installs from a git URL and from the packaged crate", (t) => {
  const box = sandbox(t, "demo");
  // An unoptimised build in the usual folder, where the dependencies are compiled already.
  const build = ["--locked", "--debug", "--target-dir", path.join(ROOT, "target")];
  const assertInstalls = (source) => {
    const prefix = sandbox(t).root;
    box.run(["cargo", "install", ...build, "--root", prefix, ...source], { env });
    assert.match(box.run([path.join(prefix, "bin/pgtwice"), "test"], { env }).stdout, /idempotent/);
  };
  assertInstalls(["--git", pathToFileURL(ROOT).href, "pgtwice"]);

  const crate = sandbox(t);
  box.run(["cargo", "package", "--locked", "--no-verify", "--allow-dirty", "--target-dir", crate.root], { cwd: ROOT });
  const archive = fs.readdirSync(path.join(crate.root, "package")).find((name) => name.endsWith(".crate"));
  crate.run(["tar", "-xzf", `package/${archive}`]);
  assertInstalls(["--path", path.join(crate.root, path.basename(archive, ".crate"))]);
});
