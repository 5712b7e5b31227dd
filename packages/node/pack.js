// Packs the npm tarballs: one for each platform's binary, and `dubtape`, which depends on those.
//
//   node pack.js FOLDER [PLATFORM-ARCH=]BINARY…

import { execFileSync } from "node:child_process";
import { chmodSync, cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";

const [destination, ...binaries] = process.argv.slice(2);
if (binaries.length === 0) throw new Error("usage: node pack.js FOLDER [PLATFORM-ARCH=]BINARY…");
const here = import.meta.dirname;
const manifest = JSON.parse(readFileSync(join(here, "package.json"), "utf8"));
const { version, license } = manifest;

function npm(cwd, ...args) {
  execFileSync("npm", args, { cwd, stdio: "inherit", shell: process.platform === "win32" });
}

function pack(contents, fill) {
  const folder = mkdtempSync(join(tmpdir(), "dubtape-"));
  writeFileSync(join(folder, "package.json"), JSON.stringify(contents, null, 2));
  fill(folder);
  npm(folder, "pack", "--silent", "--pack-destination", resolve(destination));
  rmSync(folder, { recursive: true });
}

mkdirSync(destination, { recursive: true });
const optionalDependencies = {};
for (const binary of binaries) {
  const [, os = process.platform, cpu = process.arch, path] = /^(?:(\w+)-(\w+)=)?(.*)$/.exec(binary);
  const name = `dubtape-${os}-${cpu}`;
  optionalDependencies[name] = version;
  pack({ name, version, license, description: "dubtape's binary", os: [os], cpu: [cpu] }, (folder) => {
    const file = join(folder, os === "win32" ? "dubtape.exe" : "dubtape");
    cpSync(path, file);
    chmodSync(file, 0o755);
  });
}
pack({ ...manifest, optionalDependencies, devDependencies: undefined }, (folder) => {
  npm(here, "exec", "--no", "--", "tsc", "--outDir", join(folder, "dist"));
});
