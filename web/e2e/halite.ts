// A real server, for the browser to talk to.
import { execFileSync, spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

const binary = process.env.BINARY ?? join(import.meta.dirname, "../../halite");
const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("HALITE_")));

export interface Series {
  labels: Record<string, string>;
  cells: { times: number[]; values?: number[]; ints?: string[]; histograms?: object[] };
}

export class Halite {
  readonly folder = mkdtempSync(join(tmpdir(), "halite-ui-"));
  url = "";
  /** Used by run and put. */
  token = "";
  private process?: ChildProcess;

  async start(...flags: string[]) {
    const args = ["serve", "--listen", "127.0.0.1:0", "--log-format", "json", ...flags];
    const server = spawn(binary, args, { cwd: this.folder, env, stdio: ["ignore", "ignore", "pipe"] });
    this.process = server;
    this.url = await new Promise((resolve, reject) => {
      const log: string[] = [];
      createInterface(server.stderr).on("line", (line) => {
        log.push(line);
        if (line.includes('"msg":"ready"')) resolve((JSON.parse(line) as { url: string }).url);
      });
      server.on("error", reject).on("close", () => reject(new Error(log.join("\n"))));
    });
  }

  async stop() {
    if (this.process?.kill("SIGKILL")) await once(this.process, "exit");
    rmSync(this.folder, { recursive: true, force: true });
  }

  /** Runs a command of the binary, and returns what it prints. */
  run(args: string[], input = ""): string {
    const settings = { ...env, HALITE_URL: this.url, HALITE_TOKEN: this.token };
    return execFileSync(binary, args, {
      cwd: this.folder,
      env: settings,
      input,
      encoding: "utf8",
      stdio: "pipe",
    }).trim();
  }

  async put(table: string, series: Series[]) {
    const response = await fetch(`${this.url}/t/${table}/api/v1/rows/put`, {
      method: "POST",
      headers: this.token ? { Authorization: `Bearer ${this.token}` } : {},
      body: JSON.stringify({ series }),
    });
    const text = await response.text();
    if (!response.ok) throw new Error(text);
  }
}
