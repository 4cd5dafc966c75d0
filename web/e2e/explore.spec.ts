import { expect } from "@playwright/test";
import { crowdView, end, endParam, html } from "./data";
import { button, card, editor, graphOf, paintedShare, test } from "./fixtures";

const temperature = `#/explore?q=temperature&${endParam}`;

test("a query is completed, run and read with the keyboard alone", async ({ page }) => {
  await page.goto(`#/explore?${endParam}`);
  await expect(editor(page)).toBeFocused();
  await page.keyboard.type("temp");
  await expect(page.getByRole("option", { name: "temperature" })).toBeVisible();
  // The list ignores keys for a moment after it opens.
  await expect(async () => {
    await page.keyboard.press("ArrowDown");
    await expect(page.locator("li[aria-selected]")).toHaveText(/^temperature/, { timeout: 200 });
  }).toPass();
  await page.keyboard.press("Tab");
  await expect(editor(page)).toHaveText("temperature");
  await page.keyboard.press("Enter");
  await expect(graphOf(page, 3)).toBeVisible();
  await expect.poll(() => paintedShare(page)).toBeGreaterThan(0.001);
  await expect(card(page, "Plan")).toContainText(/in the regions.*temperature.*select/);

  for (const name of ["Run", "Graph", "Table"]) {
    await page.keyboard.press("Tab");
    await expect(button(page, name)).toBeFocused();
  }
  await page.keyboard.press("Space");
  await expect(page.getByRole("row", { name: "kitchen" })).toContainText("30.125");
  await page.keyboard.press("/");
  await expect(editor(page)).toBeFocused();
  await expect(editor(page)).toHaveText("temperature");
});

test("dragging zooms, and the URL restores the view", async ({ page }) => {
  await page.goto(temperature);
  const plot = page.locator(".u-over");
  const { width = 0 } = (await plot.boundingBox()) ?? {};
  await plot.dragTo(plot, { sourcePosition: { x: width / 4, y: 50 }, targetPosition: { x: width / 2, y: 50 } });
  await expect(page.getByLabel("Other range")).toHaveValue(/^(14m5\ds|15m(\ds)?)$/);
  const until = await page.getByLabel("Until").inputValue();
  expect(Math.abs(Date.parse(`${until.replace(" ", "T")}+05:30`) - (end - 1_800_000))).toBeLessThan(10_000);

  await page.reload();
  await expect(page.getByLabel("Until")).toHaveValue(until);
  await expect(editor(page)).toHaveText("temperature");
  await expect(graphOf(page, 3)).toBeVisible();
  await page.goBack();
  await expect(button(page, "1h")).toHaveAttribute("aria-pressed", "true");

  await page.getByLabel("Until").fill("2020-02-29 05:30");
  await page.keyboard.press("Enter");
  await expect(page).toHaveURL(/end=2020-02-29T00%3A00%3A00Z/);
  await expect(page.getByRole("main")).toContainText("No series match");
});

test("the legend picks lines, and the pointer reads them", async ({ page }) => {
  await page.goto(temperature);
  await button(page, "room=cellar").click();
  await expect(graphOf(page, 1)).toBeVisible();
  await page.locator(".u-over").hover();
  await expect(page.getByRole("tooltip")).toContainText(/20\.125.*room=cellar/);
  await button(page, "room=attic").click({ modifiers: ["Shift"] });
  await expect(graphOf(page, 2)).toBeVisible();
  await button(page, "Show all").click();
  await expect(graphOf(page, 3)).toBeVisible();
});

test("500 series of 1,000 points are drawn", async ({ page }) => {
  await page.goto(crowdView);
  await expect(graphOf(page, 500)).toBeVisible();
  await expect(card(page, "Plan")).toContainText("500k samples of 500 series");
  await expect.poll(() => paintedShare(page)).toBeGreaterThan(0.3);
});

test("a result with too many series says that it is cut", async ({ page }) => {
  const copies = ["a", "b", "c"].map((copy) => `label_replace(noise, "copy", "${copy}", "", "")`).join(" or ");
  await page.goto(`#/explore?table=crowd&q=${encodeURIComponent(copies)}&range=2s&step=1s&${endParam}`);
  await expect(page.getByRole("status")).toContainText("Only the first 1,000 series are shown");
});

test("a query can be stopped, and run again", async ({ page }) => {
  await page.route("**/query_range", () => undefined, { times: 1 });
  await page.goto(temperature);
  const abandoned = page.waitForEvent("requestfailed");
  await button(page, "Stop").click();
  await abandoned;
  await expect(page.getByRole("main")).toContainText("The query was stopped");
  await button(page, "Run").click();
  await expect(graphOf(page, 3)).toBeVisible();
});

test("a native histogram is not drawn, but is in the table", async ({ page, halite }) => {
  const histograms = [{ count: 3, positiveSpans: [{ length: 1 }], positiveCounts: [3] }];
  await halite.put("default", [
    { labels: { __name__: "latency" }, cells: { times: [end], values: [2.5], histograms } },
  ]);
  await page.goto(`#/explore?q=latency&${endParam}`);
  await expect(page.getByRole("status")).toContainText("histogram_quantile");
  await button(page, "Table").click();
  await expect(card(page, "1 series")).toContainText("count 3, sum 2.5");
});

test("errors say what to do", async ({ page, expectedErrors }) => {
  expectedErrors.push(/status of 400/);
  await page.goto("#/explore?q=sum(");
  await expect(page.getByRole("alert")).toContainText(/unclosed left parenthesis.*Correct it/);
  await page.goto(`#/explore?q=temperature[30s]&${endParam}`);
  await expect(page.getByRole("alert")).toContainText("switch to Table");
  await button(page, "Table").click();
  await expect(page.getByRole("row", { name: "attic" })).toContainText(/10\.125 @.*10\.125 @/);
  await page.goto("#/explore?table=nowhere");
  await expect(page.getByRole("main")).toContainText(/No table “nowhere”.*halite table create/);
});

test("labels full of HTML show as text on every page", async ({ page }) => {
  const shown = async (url: string, text = html) => {
    await page.goto(url);
    await expect(page.getByRole("cell", { name: text }).first()).toBeVisible();
    await expect(page.locator("main [onerror], main script")).toHaveCount(0);
  };
  await shown(`#/explore?q=hostile&view=table&${endParam}`);
  await shown(`#/explore?q=hostile&range=1m&${endParam}`);
  await shown("#/rows?match=hostile");
  await shown('#/cardinality?match={__name__=~"hostile|corrected"}');
  await page.getByRole("link", { name: `text=${html}` }).click();
  await expect(card(page, "Top metrics").getByRole("link")).toHaveText(["hostile"]);

  // Such a name must also survive being made into a query.
  await shown(`#/explore?${endParam}`);
  await page.getByRole("link", { name: html }).click();
  await expect(card(page, "1 series")).toContainText(`${html} ${html}=v`);
  await page.goto(
    `#/explore?table=crowd&view=table&q=${encodeURIComponent(`quantile_over_time(0.5, noise[1d]) # ${html}`)}`,
  );
  await expect(card(page, "500 series")).toBeVisible();
  await shown("#/queries?table=crowd");
});

test("the legend does not pass off an earlier value as the last", async ({ page }) => {
  const drawn = (query: string) => page.goto(`#/explore?q=${encodeURIComponent(query)}&range=1m&${endParam}`);
  const figures = card(page, "1 series").getByRole("cell");
  await drawn(`1 / (${end / 1000} - time())`);
  await expect(figures).toHaveText(["{}", "0.01667", "+Inf", "+Inf"]);
  await expect(page.getByRole("status")).toContainText("left as gaps");
  await drawn(`(${end / 1000} - time()) / (${end / 1000} - time())`);
  await expect(figures).toHaveText(["{}", "1", "1", "NaN"]);
});

test("the largest floats are drawn", async ({ page }) => {
  await page.goto("#/explore?q=1.7e308*sin(vector(time()/300))");
  await expect(graphOf(page, 1)).toBeVisible();
  await expect.poll(() => paintedShare(page)).toBeGreaterThan(0.001);
});

test("the toolbar tells the zone, and any refresh that is in force", async ({ page }) => {
  await page.goto(`${temperature}&refresh=10m`);
  await expect(page.getByText("UTC+05:30")).toBeVisible();
  await expect(page.getByLabel("Refresh")).toHaveValue("10m");
});

test("a proxy's timeout is told from a wrong path", async ({ page, expectedErrors }) => {
  expectedErrors.push(/status of 504/);
  await page.route("**/query_range", (route) => route.fulfill({ status: 504, contentType: "text/html", body: "" }));
  await page.goto(temperature);
  await expect(page.getByRole("alert")).toContainText("raise the proxy's timeout");
});
