import { expect } from "@playwright/test";
import { once } from "node:events";
import { get, type IncomingMessage } from "node:http";
import { end, point } from "./data";
import { button, card, test } from "./fixtures";

test("Regions shows a split and the load, and leads to the rows", async ({ page, halite }) => {
  halite.run(["table", "create", "halves", "--pre-split", "1"]);
  const write = () =>
    halite.put(
      "halves",
      Array.from({ length: 40 }, (_, i) => point({ __name__: "m", i: String(i) }, 1, Date.now())),
    );
  await write();
  const id = /^\d+/m.exec(halite.run(["region", "list", "--table", "halves"]))?.[0] ?? "";
  halite.run(["region", "split", id, "--table", "halves"]);
  await write();

  await page.goto("#/regions?table=halves&by=series");
  await expect(card(page, "Hash space").getByRole("button", { name: /^Region/ })).toHaveCount(2);
  await expect(card(page, "Activity")).toContainText(`Region ${id} split`);
  await expect(async () => {
    await write();
    await expect(card(page, "Write heat").getByRole("img")).toHaveAccessibleName(/peak of (?!0\/s)/, { timeout: 1000 });
  }).toPass();

  await page.getByRole("link", { name: "8000-ffff" }).click();
  await expect(page.getByLabel("Region", { exact: true })).toHaveValue("8000-ffff");
  await expect(page.locator(".salt").first()).toBeVisible();
  for (const salt of await page.locator(".salt").allTextContents()) expect(salt).toMatch(/^[89a-f]/);
});

test("Rows shows versions and whole integers, and scans in pages", async ({ page }) => {
  await page.goto("#/rows?match=corrected");
  await page.getByRole("button", { expanded: false }).click();
  await expect(card(page, "1 cell")).toContainText("222");
  await expect(card(page, "1 cell").getByRole("deletion")).toHaveText("111");

  await page.getByLabel("Selector").fill('{"sys.big"}');
  await page.keyboard.press("Enter");
  await page.getByRole("row", { name: "sys.big" }).getByRole("button").click();
  await expect(card(page, "1 cell")).toContainText("9007199254740993");

  await page.goto("#/rows?table=crowd");
  await button(page, "Scan further").click();
  await expect(card(page, "The first 100 rows")).toBeVisible();
});

test("Cardinality ranks metrics and labels, with their growth, and finds the unused", async ({ page, halite }) => {
  halite.run(["table", "create", "growing"]);
  const pods = (count: number, time: number) =>
    Array.from({ length: count }, (_, i) => point({ __name__: "requests", pod: `p${i}` }, 1, time));
  await halite.put("growing", [...pods(2, end - 86_400_000), ...pods(7, end), point({ __name__: "watched" }, 1)]);
  halite.run(["query", "watched", "--table", "growing"]);

  await page.goto("#/cardinality?table=growing");
  await expect(card(page, "Top metrics").getByRole("cell")).toHaveText(["requests", "7", "+5", "watched", "1", "+1"]);
  await expect(card(page, "Top labels").getByRole("cell")).toHaveText(["pod", "7", "+5", "__name__", "2", "+1"]);
  await expect(card(page, "Fastest growing").getByRole("cell")).toHaveText(["requests", "5", "watched", "1"]);
  await expect(card(page, "Unused metrics").getByRole("cell")).toHaveText(["requests", "7"]);
});

test("Queries kills one that is running", async ({ page, halite }) => {
  await page.goto("#/queries?table=crowd");
  await expect(card(page, "Running")).toContainText("Nothing is running");

  // A reply that nobody reads, and that is too large for the socket's buffers, keeps its query running.
  const range = `start=${end / 1000 - 1000}&end=${end / 1000}&step=0.5`;
  const request = get(`${halite.url}/t/crowd/api/v1/query_range?query=abs(noise)&${range}`);
  const [reply] = (await once(request, "response")) as [IncomingMessage];
  await card(page, "Running").getByRole("row", { name: "abs(noise)" }).getByRole("button", { name: "Kill" }).click();
  await expect(card(page, "Slow").getByRole("row", { name: "abs(noise)" })).toContainText("killed");
  await expect(reply.toArray()).rejects.toThrow("aborted");
});

test("Tables shows settings and usage", async ({ page, halite }) => {
  halite.run(["table", "create", "team", "--retention", "90d"]);
  halite.run(["table", "alter", "team", "--retain", '{env="dev"}=2d']);
  halite.run(["table", "alter", "team", "--family", "exemplars", "--compression", "zstd"]);
  halite.run(["table", "alter", "team", "--max-active-series", "1000"]);
  await halite.put("team", [point({ __name__: "a" }, 1), point({ __name__: "b" }, 1)]);
  await page.goto("#/tables");
  await expect(page.getByRole("row", { name: "crowd" })).toContainText("500");
  await expect(card(page, "Retention")).toContainText("forever");
  await page.getByRole("link", { name: "team" }).click();
  await expect(card(page, "Retention")).toContainText(/for 90d.*\{env="dev"\}for at most 2d/);
  await expect(card(page, "Column families").getByRole("row", { name: "exemplars" })).toContainText("zstd");
  const activeSeries = card(page, "Limits").getByRole("row", { name: "Active series" });
  await expect(activeSeries.getByRole("cell")).toHaveText(["Active series", "", "2", "1,000"]);
});

test("Cardinality narrows within its selector, and shows no figures of another view", async ({ page }) => {
  await page.goto('#/cardinality?match={room="attic"}');
  await card(page, "Top metrics").getByRole("link", { name: "temperature" }).click();
  await expect(page.getByLabel("Selector")).toHaveValue('{room="attic", __name__="temperature"}');
  await expect(card(page, "Top metrics").getByRole("cell")).toHaveText(["temperature", "1", "0"]);

  await page.route(/offset=7d/, () => undefined);
  await button(page, "7d").click();
  await expect(page.getByText("Loading…")).toBeVisible();
  await expect(page.getByText("Change over 7d")).toHaveCount(0);
});
