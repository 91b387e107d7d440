#!/usr/bin/env node
// Runs the binary for this machine. The package holds one for each platform.
const { spawn } = require("node:child_process");
const { existsSync } = require("node:fs");
const { constants } = require("node:os");
const { join } = require("node:path");

const platform = `${process.platform}-${process.arch}`;
const binary = join(__dirname, platform, process.platform === "win32" ? "hostsim.exe" : "hostsim");

function giveUp(why) {
  console.error(`error: ${why}; build hostsim from its source with cargo instead`);
  process.exit(3);
}

if (!existsSync(binary)) giveUp(`this package has no binary for ${platform}`);

const child = spawn(binary, process.argv.slice(2), { stdio: "inherit" });
child.on("error", (error) => giveUp(`the binary does not run here (${error.message})`));
child.on("exit", (code, signal) => process.exit(code ?? 128 + constants.signals[signal]));

// A stopped run still reports what it found, so wait for it. On Windows the console has told
// the child already, and `kill` would end it outright.
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
  process.on(signal, () => process.platform === "win32" || child.kill(signal));
}
