// A real `berth-server serve` with an empty database, and what its operator would have beside it: Kubernetes, a mail
// server, and a GPU server with a real agent. That server's hardware and its kubelet are simulated.

import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { dirname, join } from "node:path";
import { expect } from "@playwright/test";
import { launch, program, root } from "./server";

const tool = (name: string) => join(root, ".tools/bin", name);

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

export async function serve() {
  // Of `dev` only its Postgres and its Kubernetes are wanted, so it is paused once it has started them.
  const lab = await launch("--empty", "--nodes", "1");
  lab.server.kill("SIGSTOP");
  const { directory, berth } = lab;
  const children: ChildProcess[] = [];
  const start = (command: string, words: string[]) => {
    const child = spawn(command, words, { cwd: directory, stdio: ["ignore", "pipe", "pipe"] });
    let said = "";
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (said += text));
    children.push(child);
    return () => said;
  };
  const kubectl = (words: string[], input?: object) =>
    execFileSync(
      tool("kubectl"),
      ["--kubeconfig", berth.kubeconfig ?? "", "--cache-dir", directory, ...words],
      {
        input: JSON.stringify(input ?? {}),
        encoding: "utf8",
      },
    );

  const [port, agents, smtp] = [await freePort(), await freePort(), await freePort()];
  const database = new URL(berth.database_url);
  database.pathname = "/served";
  const superuser = new URL("/postgres", database);
  superuser.username = "postgres";
  superuser.password = readFileSync(join(directory, "data/postgres/postgres.password"), "utf8").trim();
  const settings = `
    listen = "127.0.0.1:${port}"
    database_url = "${database}"
    encryption_keys = "${"a".repeat(64)}"
    agents.listen = "127.0.0.1:${agents}"
    mail = { url = "smtp://127.0.0.1:${smtp}", from = "cloud@example.com" }
    clusters.main.kubeconfig = ${JSON.stringify(berth.kubeconfig)}`;
  writeFileSync(join(directory, "berth.toml"), settings);
  const maildir = join(directory, "mail");

  return {
    berth: { ...berth, url: `http://127.0.0.1:${port}` },

    /** Answers the link in its log that makes the first operator. */
    async start() {
      execFileSync(tool("psql"), [
        `${superuser}`,
        "--command",
        `create database served owner ${database.username}`,
      ]);
      const mailbox = ["--class", "aiosmtpd.handlers.Mailbox", maildir];
      start(tool("aiosmtpd"), ["--nosetuid", "--listen", `127.0.0.1:${smtp}`, ...mailbox]);
      const log = start(program, ["serve", "--config", "berth.toml"]);
      await expect.poll(log).toContain("listening");
      return log().match(/\/setup\?token=\S+/)?.[0] ?? "";
    },

    /** The whole of the mail with these words in it, once it has come. */
    async mail(words: string) {
      const find = () => {
        const files = existsSync(join(maildir, "new")) ? readdirSync(join(maildir, "new")) : [];
        const texts = files.map((file) => readFileSync(join(maildir, "new", file), "utf8"));
        return texts
          .map((text) => text.replaceAll("=\n", "").replaceAll("=3D", "="))
          .find((text) => text.includes(words));
      };
      await expect.poll(find, { message: `a mail with "${words}"` }).toBeDefined();
      return find() ?? "";
    },

    /** Joins a node to Kubernetes, runs the console's enrolment command on it, and keeps its agent running. */
    addNode(name: string, command: string) {
      const has = {
        "nvidia.com/gpu": "8",
        cpu: "192",
        memory: "2000Gi",
        "ephemeral-storage": "8000Gi",
        pods: "110",
      };
      const status = { capacity: has, allocatable: has, conditions: [{ type: "Ready", status: "True" }] };
      const metadata = { name, labels: { "kubernetes.io/hostname": name } };
      kubectl(["create", "--filename", "-"], { apiVersion: "v1", kind: "Node", metadata, status });
      const env = {
        PATH: `${dirname(program)}:${process.env.PATH}`,
        BERTH_AGENT_STATE_DIR: join(directory, "agent"),
      };
      execFileSync("sh", ["-c", command], { env });
      start(join(dirname(program), "berth-agent"), [
        "run",
        "--simulate",
        "h100:8",
        "--state-dir",
        env.BERTH_AGENT_STATE_DIR,
      ]);
    },

    /** Does a kubelet's round: renews the node's lease, and reports that the pods on it run. */
    tend(node: string) {
      const spec = { holderIdentity: node, renewTime: new Date().toISOString().replace("Z", "000Z") };
      const metadata = { name: node, namespace: "kube-node-lease" };
      kubectl(["apply", "--filename", "-"], {
        apiVersion: "coordination.k8s.io/v1",
        kind: "Lease",
        metadata,
        spec,
      });
      const selector = `spec.nodeName=${node},status.phase=Pending`;
      for (const pod of JSON.parse(kubectl(["get", "pods", "-A", "--field-selector", selector, "-o", "json"]))
        .items) {
        const state = { running: { startedAt: new Date().toISOString() } };
        const containerStatuses = pod.spec.containers.map(({ name, image }: Record<string, string>) => ({
          name,
          image,
          imageID: "",
          ready: true,
          restartCount: 0,
          state,
        }));
        const status = {
          phase: "Running",
          conditions: [{ type: "Ready", status: "True" }],
          containerStatuses,
        };
        const where = [pod.metadata.name, "--namespace", pod.metadata.namespace, "--subresource", "status"];
        kubectl(["patch", "pod", ...where, "--patch", JSON.stringify({ status })]);
      }
    },

    async stop() {
      const running = children.filter((child) => child.exitCode === null && child.signalCode === null);
      await Promise.all(running.map((child) => child.kill("SIGKILL") && once(child, "exit")));
      lab.server.kill("SIGCONT");
      await lab.stop();
    },
  };
}
