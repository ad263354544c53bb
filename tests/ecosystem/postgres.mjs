import fs from "node:fs";
import path from "node:path";
import { sandbox } from "./support.mjs";

const NOBODY = 65534;

/** A private server, of the binaries that pgtwice picks, for the real graphile-migrate to run on. */
export function postgres(t, env = {}) {
  let stop = () => {};
  // Hooks run in order, and the server must stop before its folder goes.
  t.after(() => stop());
  const box = sandbox(t, "demo");
  const { location } = JSON.parse(box.run(["pgtwice", "doctor", "--format=json"], { env }).stdout).data.server;
  const bin = path.dirname(fs.realpathSync(path.join(location, "postgres")));
  const user = process.getuid() === 0 ? { uid: NOBODY, gid: NOBODY } : {};
  if (user.uid) fs.chownSync(box.root, NOBODY, NOBODY);
  const run = (program, ...args) => box.run([path.join(bin, program), "-D", "data", ...args], user);
  run("initdb", "--no-sync", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C");
  run("pg_ctl", "start", "--log=log", `--options=-F -h '' -k ${box.root} -p 5432`);
  stop = () => run("pg_ctl", "stop", "--mode=immediate");
  const url = (database) => `postgres://postgres@localhost:5432/${database}?host=${box.root}`;
  return {
    bin,
    env: { DATABASE_URL: url("app"), SHADOW_DATABASE_URL: url("app_shadow"), ROOT_DATABASE_URL: url("postgres") },
  };
}
