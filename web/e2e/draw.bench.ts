// Times Explore on 500 series of 1,000 points. It asserts nothing about time.
import { expect, type Page } from "@playwright/test";
import { crowdView } from "./data";
import { card, paintedShare, test } from "./fixtures";

const rounds = 7;

/** Opens the view, and returns the milliseconds until its pixels exist: from then, and from the reply's last byte. */
function timeDrawing(page: Page) {
  return page.evaluate(async (view) => {
    const nextFrame = () => new Promise(requestAnimationFrame);
    const began = performance.now();
    location.hash = view;
    while (!document.querySelector("canvas")) await nextFrame();
    await nextFrame();
    // A canvas may put off its work until its pixels are wanted.
    document.querySelector("canvas")?.getContext("2d")?.getImageData(0, 0, 1, 1);
    const drawn = performance.now();
    const reply = performance.getEntriesByType("resource").findLast(({ name }) => name.endsWith("/query_range"));
    return { all: drawn - began, browser: drawn - (reply as PerformanceResourceTiming).responseEnd };
  }, crowdView);
}

const medianSeconds = (ms: number[]) => ((ms.toSorted((a, b) => a - b)[ms.length >> 1] ?? NaN) / 1000).toFixed(3);

test("500 series of 1,000 points", async ({ page }) => {
  const times = [];
  for (let round = 0; round < rounds; round++) {
    await page.goto("about:blank");
    await page.goto("#/explore?table=crowd");
    await expect(card(page, "Metrics")).toBeVisible();
    times.push(await timeDrawing(page));
    expect(await paintedShare(page)).toBeGreaterThan(0.3);
  }
  console.log("RESULT ui_query_and_draw_seconds", medianSeconds(times.map(({ all }) => all)));
  console.log("RESULT ui_draw_seconds", medianSeconds(times.map(({ browser }) => browser)));
});
