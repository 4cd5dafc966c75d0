import { expect, type Page } from "@playwright/test";
import { execSync } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer, request } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { endParam, point } from "./data";
import { button, card, editor, graphOf, test } from "./fixtures";

/** Each page, and a card that it shows once it has its data. */
const tour = [
  ["Regions", "Hash space"],
  ["Rows", "Cells"],
  ["Cardinality", "Top metrics"],
  ["Queries", "Running"],
  ["Tables", "Column families"],
  ["Connect", "Grafana"],
  ["Explore", "Metrics"],
] as const;

async function visitEveryPage(page: Page, check?: () => Promise<void>) {
  for (const [name, landmark] of tour) {
    await page.getByRole("navigation").getByRole("link", { name }).press("Enter");
    await expect(card(page, landmark).or(button(page, landmark))).toBeVisible();
    await expect(page.getByRole("alert")).toHaveCount(0);
    await check?.();
  }
}

test("an empty server offers snippets that work", async ({ page, context, spare }) => {
  await spare.start();
  await context.grantPermissions(["clipboard-read", "clipboard-write"]);
  await page.goto(spare.url);
  await expect(card(page, "Prometheus")).toContainText(`url: ${spare.url}/api/v1/write`);
  await expect(card(page, "OpenTelemetry")).toContainText(`${spare.url}/v1/metrics`);
  await card(page, "OpenTSDB").getByRole("button", { name: "Copy" }).click();
  await expect(button(page, "Copied")).toBeVisible();
  execSync(await page.evaluate(() => navigator.clipboard.readText()), { stdio: "pipe" });

  await page.getByRole("link", { name: "room.temperature" }).click();
  await expect(page.getByRole("row", { name: "kitchen" })).toContainText("21.5");
  await button(page, "Zoom to the data").click();
  await expect(page.getByLabel("Other range")).toHaveValue(/^(\dm)?(\d+s)?$/);
  await expect(button(page, "1h")).toHaveAttribute("aria-pressed", "false");
});

test("a link cannot put its own text into the snippets", async ({ page }) => {
  await page.goto("/t/$(true)/#/connect");
  await expect(page.getByRole("main")).toContainText("No table “$(true)”");
});

test("every page fits a narrow window", async ({ page }) => {
  await page.setViewportSize({ width: 360, height: 740 });
  const fits = async () => expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);
  await page.goto(`#/explore?q=temperature&${endParam}`);
  await expect(graphOf(page, 3)).toBeVisible();
  await fits();
  await visitEveryPage(page, fits);
});

test("the theme follows the system until one is chosen", async ({ page }) => {
  const [light, dark] = ["rgb(247, 246, 245)", "rgb(15, 15, 19)"];
  await page.goto("");
  await expect(page.locator("body")).toHaveCSS("background-color", light);
  await page.emulateMedia({ colorScheme: "dark" });
  await expect(page.locator("body")).toHaveCSS("background-color", dark);
  await button(page, "Light theme").click();
  await page.reload();
  await expect(button(page, "Dark theme")).toBeVisible();
  await expect(page.locator("body")).toHaveCSS("background-color", light);
});

test("every page works under a proxy's prefix", async ({ page, halite }) => {
  const prefix = "/tools/it's-$(true)";
  const proxy = createServer(({ url = "", method, headers }, reply) => {
    if (!url.startsWith(`${prefix}/`)) reply.writeHead(404).end();
    else {
      const forwarded = request(halite.url + url.slice(prefix.length), { method, headers }, (answer) =>
        answer.pipe(reply.writeHead(answer.statusCode ?? 502, answer.headers)),
      );
      reply.req.pipe(forwarded.on("error", () => reply.destroy()));
    }
  });
  await once(proxy.listen(0, "127.0.0.1").unref(), "listening");
  const url = `http://127.0.0.1:${(proxy.address() as AddressInfo).port}${prefix}`;

  await page.goto(`${url}/`);
  await visitEveryPage(page);
  await editor(page).pressSequentially("temperature{ro");
  await expect(page.getByRole("option", { name: "room" })).toBeVisible();

  await page.goto(`${url}/t/crowd/#/connect`);
  await expect(card(page, "Prometheus")).toContainText(`url: ${url}/t/crowd/api/v1/write`);
  const exports = await card(page, "OpenTelemetry").locator("pre").innerText();
  const endpoint = execSync(`${exports}\nprintenv OTEL_EXPORTER_OTLP_METRICS_ENDPOINT`, { encoding: "utf8" });
  expect(endpoint).toBe(`${url}/t/crowd/v1/metrics\n`);
});

test("signing in shows what the grants allow, until they are revoked", async ({ page, spare, expectedErrors }) => {
  expectedErrors.push(/status of 401/);
  const add = (name: string, flags: string[], input?: string) =>
    spare.run(["token", name, "--auth-file", "auth.yaml", ...flags], input);
  spare.token = add("ops", ["--role", "operator"]);
  add("ana", ["--read", "team", "--password-stdin"], "sel gemme à gogo\n");
  await spare.start("--auth-file", "auth.yaml");
  spare.run(["table", "create", "team"]);
  await spare.put("team", [point({ __name__: "ours" }, 1)]);
  await spare.put("default", [point({ __name__: "theirs" }, 1)]);

  async function signIn(user: string, secret: string) {
    await page.getByLabel("User").fill(user);
    await page.getByLabel("Token or password").fill(secret);
    await page.keyboard.press("Enter");
  }
  await page.goto(`${spare.url}/#/explore?q=theirs&view=table&${endParam}`);
  await signIn("", "wrong €");
  await expect(page.getByRole("alert")).toContainText("halite token");
  await signIn("", spare.token);
  await expect(card(page, "1 series")).toContainText("theirs");
  await page.reload();
  await visitEveryPage(page, async () => expect(page.url() + (await page.content())).not.toContain(spare.token));

  await button(page, "Sign out ops").click();
  await signIn("ana", "sel gemme à gogo");
  await expect(card(page, "Metrics").getByRole("link")).toHaveText(["ours"]);
  await expect(page.getByRole("combobox", { name: "Table" }).getByRole("option")).toHaveText(["team"]);
  await page.getByRole("link", { name: "Regions" }).click();
  await expect(page.getByRole("main")).toContainText("needs the admin grant");

  await page.getByRole("link", { name: "Queries" }).click();
  writeFileSync(join(spare.folder, "auth.yaml"), "principals: [{name: nobody, certificates: [nobody]}]");
  await expect(page.getByRole("heading", { name: "Sign in to Halite" })).toBeVisible();
  await expect(page.getByRole("status")).toContainText("no longer accepted");
  await button(page, "Cancel").click();
  await expect.poll(() => page.evaluate(() => sessionStorage.length)).toBe(0);
});

test("a server that has gone away is reported", async ({ page, spare, expectedErrors }) => {
  expectedErrors.push(/net::ERR_/);
  await spare.start();
  await page.goto(`${spare.url}/#/queries`);
  await expect(card(page, "Running")).toBeVisible();
  await spare.stop();
  await expect(page.getByRole("alert")).toContainText("Check that Halite is running");
});
