import assert from "node:assert/strict";
import fs from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import test from "node:test";
import Ajv from "ajv";
import YAML from "yaml";
import { BROKEN, example, GUARDED, ROOT, repository, sandbox } from "./support.mjs";

const {
  $schema: _draft,
  id: _id,
  ...SARIF
} = createRequire(import.meta.url)("@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json");

function assertSarif(text) {
  const ajv = new Ajv({ strict: false, unicodeRegExp: false, validateFormats: false });
  const log = JSON.parse(text);
  assert.ok(ajv.validate(SARIF, log), ajv.errorsText());
  return log.runs[0];
}

test("SARIF is valid, with findings and without", (t) => {
  const box = sandbox(t, "non-idempotent");
  box.write("004 é [x].sql", 'create table "a[b]" (id int);\nCREAT');
  const run = assertSarif(box.run(["pgtwice", "validate-all", "--test", "--format=sarif"], { exits: 1 }).stdout);
  const rules = run.tool.driver.rules.map((rule) => rule.id);
  assert.ok(run.results.length > 3 && run.results.every((result) => rules.includes(result.ruleId)));
  assertSarif(sandbox(t, "demo").run(["pgtwice", "analyze", "--format=sarif"]).stdout);
});

test("the GitHub Action annotates, summarises and fails", (t) => {
  const box = repository(t, "demo");
  const temp = sandbox(t);
  const env = {
    GITHUB_ACTION_PATH: ROOT,
    GITHUB_STEP_SUMMARY: path.join(temp.root, "summary.md"),
    RUNNER_TEMP: temp.root,
    INPUT_PROJECT: ".",
    INPUT_SINCE: "main",
    INPUT_TEST: "true",
    INPUT_SARIF_FILE: path.join(temp.root, "report.sarif"),
  };
  const action = [path.join(ROOT, ".github/action/run.sh")];
  box.write("migrations/current.sql", BROKEN);
  assert.match(box.run(action, { env, exits: 1 }).stdout, /^::error file=migrations\/current.sql,line=1/);
  assert.match(temp.read("summary.md"), /1 of 1 file failed/);
  assertSarif(temp.read("report.sarif"));
  box.write("migrations/current.sql", GUARDED);
  box.run(action, { env });
});

test("the example workflow uses only inputs that the action has", () => {
  const { inputs } = YAML.parse(fs.readFileSync(path.join(ROOT, "action.yml"), "utf8"));
  const used = Object.keys(YAML.parse(example("OWNER/pgtwice")).steps.at(-1).with);
  assert.ok(used.length > 0 && used.every((name) => name in inputs));
});

test("the example GitLab job fails, and leaves its report", (t) => {
  const { script, artifacts } = YAML.parse(example("codequality")).migrations;
  const box = repository(t, "demo");
  box.write("migrations/current.sql", BROKEN);
  box.run(["sh", "-c", script], { env: { CI_MERGE_REQUEST_DIFF_BASE_SHA: "main" }, exits: 1 });
  assert.equal(JSON.parse(box.read(artifacts.reports.codequality))[0].location.path, "migrations/current.sql");
});
