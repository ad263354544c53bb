import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import test from "node:test";
import { BROKEN, example, GUARDED, ROOT, repository, sandbox } from "./support.mjs";

const CURRENT = "migrations/current.sql";

/** Each commit is of a partly staged file, whose other version would get the other verdict. */
function assertBlocksThenAllows(box, env) {
  const commit = (staged, onDisk, exits) => {
    box.write(CURRENT, staged);
    box.run(["git", "add", CURRENT]);
    box.write(CURRENT, onDisk);
    const { printed } = box.run(["git", "commit", "-m", "change"], { exits, env });
    assert.equal(box.read(CURRENT), onDisk);
    return printed;
  };
  assert.match(commit(BROKEN, GUARDED, 1), /non_idempotent_table_creation/);
  commit(GUARDED, BROKEN, 0);
  assert.equal(box.run(["git", "show", `HEAD:${CURRENT}`]).stdout, GUARDED);
}

test("the pre-commit framework blocks a commit, then allows it", (t) => {
  const hooks = repository(t);
  fs.copyFileSync(path.join(ROOT, ".pre-commit-hooks.yaml"), path.join(hooks.root, ".pre-commit-hooks.yaml"));
  hooks.run(["git", "add", "."]);
  hooks.run(["git", "commit", "-m", "hooks"]);
  const rev = hooks.run(["git", "rev-parse", "HEAD"]).stdout.trim();

  const box = repository(t, "demo");
  const env = { PRE_COMMIT_HOME: sandbox(t).root };
  const config = example(".pre-commit-config.yaml").replace("URL_OF_THIS_REPOSITORY", hooks.root);
  box.write(".pre-commit-config.yaml", config.replace("COMMIT_OR_TAG", `"${rev}"`));
  box.run(["git", "add", "."]);
  box.run(["pre-commit", "install"], { env });
  assertBlocksThenAllows(box, env);
  assert.match(box.run(["pgtwice", "install", "git-hook"], { exits: 2 }).printed, /\.pre-commit-config\.yaml/);
});

test("husky blocks a commit, then allows it", (t) => {
  const box = repository(t, "demo");
  box.run(["husky"]);
  box.run(["pgtwice", "install", "git-hook"]);
  assertBlocksThenAllows(box);
});

test("lefthook blocks a commit, then allows it", (t) => {
  const box = repository(t, "demo");
  box.write("lefthook.yml", example("lefthook.yml"));
  box.run(["lefthook", "install"]);
  assertBlocksThenAllows(box);
});

test("lint-staged blocks a commit, then allows it", (t) => {
  const box = repository(t, "demo");
  box.write("package.json", example("lint-staged"));
  box.run(["husky"]);
  box.write(".husky/pre-commit", "lint-staged\n");
  assertBlocksThenAllows(box);
});
