// Starts `berth-server dev` with the demo that tests share, and tells them where it is.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout } from "node:timers/promises";

export interface Ready {
  url: string;
  checkout_url: string;
  database_url: string;
  operator_token: string;
  /** The pattern of each address that the consoles answer a GET at. */
  pages: string[];
  kubeconfig?: string;
  identity_provider?: string;
}

export const root = resolve(import.meta.dirname, "../..");
export const program =
  process.env.BERTH_SERVER ?? resolve(root, process.env.CARGO_TARGET_DIR ?? "target", "debug/berth-server");

/** What `doctor` prints. It throws on a breach. */
export function doctor({ database_url }: Ready) {
  return execFileSync(program, ["doctor", "--database-url", database_url], { encoding: "utf8" });
}

export function ready(): Ready {
  return JSON.parse(process.env.BERTH_READY ?? "");
}

/** Tests go faster than the rate limits allow. */
export const launch = (...more: string[]) => launchWithRateLimits("--no-rate-limit", ...more);

/** Starts `berth-server dev` with these flags too, in a directory that goes when it is stopped. */
export async function launchWithRateLimits(...more: string[]) {
  if (!existsSync(program)) throw new Error(`${program} is missing. Run \`make test\`, which builds it.`);

  const directory = mkdtempSync(join(tmpdir(), "berth-playwright-"));
  // Under root, Postgres runs as another user, who must be able to pass through.
  chmodSync(directory, 0o711);
  const data = join(directory, "data");
  const flags = ["--data-dir", data, "--listen", "127.0.0.1:0"];
  const server = spawn(program, ["dev", ...flags, ...more], {
    cwd: root,
    stdio: ["ignore", "ignore", "inherit"],
  });
  const exited = once(server, "exit");
  const stop = async () => {
    server.kill("SIGINT");
    await exited;
    rmSync(directory, { recursive: true, force: true });
  };

  const [file, deadline] = [join(data, "ready.json"), Date.now() + 180_000];
  while (!existsSync(file)) {
    if (server.exitCode !== null || server.signalCode !== null || Date.now() > deadline) {
      await stop();
      throw new Error("berth-server dev did not become ready.");
    }
    await setTimeout(100);
  }
  return { berth: JSON.parse(readFileSync(file, "utf8")) as Ready, stop, server, directory };
}

export default async function start() {
  const { berth, stop, server } = await launch();
  if (!berth.identity_provider) {
    await stop();
    throw new Error("berth-server dev has started without its test identity provider, and says why above.");
  }
  process.env.BERTH_READY = JSON.stringify(berth);
  process.env.BERTH_DEMO_PID = String(server.pid);
  server.once("exit", () => delete process.env.BERTH_DEMO_PID);
  return stop;
}
