import { test as base, expect, type Page } from "@playwright/test";
import { fillCrowd, fillDefaultTable } from "./data";
import { Halite } from "./halite";

interface OfTest {
  /** A server of the test's own, not yet started. */
  spare: Halite;
  /** The console errors that the test provokes. Any other fails it, as does a dialog or a call to another host. */
  expectedErrors: RegExp[];
}

async function withServer(use: (halite: Halite) => Promise<void>) {
  const halite = new Halite();
  try {
    await use(halite);
  } finally {
    await halite.stop();
  }
}

/* eslint-disable no-empty-pattern -- Playwright reads a fixture's needs from that pattern. */
export const test = base.extend<OfTest, { halite: Halite }>({
  halite: [
    ({}, use) =>
      withServer(async (halite) => {
        await halite.start("--slow-query", "1ms");
        await fillDefaultTable(halite);
        await fillCrowd(halite);
        await use(halite);
      }),
    { scope: "worker" },
  ],
  baseURL: ({ halite }, use) => use(halite.url),
  spare: ({}, use) => withServer(use),
  expectedErrors: [
    // It needs the spare server so that the page is judged before that stops.
    async ({ page, spare }, use) => {
      const [expected, problems]: [RegExp[], string[]] = [[], []];
      page.on("console", (message) => ["error", "warning"].includes(message.type()) && problems.push(message.text()));
      page.on("pageerror", (error) => problems.push(String(error)));
      page.on("dialog", (dialog) => problems.push(`dialog: ${dialog.message()}`));
      page.on("request", (request) => {
        const url = request.url();
        if (!url.startsWith("http://127.0.0.1:") || (spare.token && url.includes(spare.token))) problems.push(url);
      });
      await use(expected);
      expect(problems.filter((problem) => !expected.some((pattern) => pattern.test(problem)))).toEqual([]);
    },
    { auto: true },
  ],
});

export const card = (page: Page, name: string) => page.getByRole("region", { name, exact: true });
export const button = (page: Page, name: string) => page.getByRole("button", { name, exact: true });
export const editor = (page: Page) => page.getByRole("textbox", { name: "PromQL expression" });
export const graphOf = (page: Page, series: number) => page.getByRole("img", { name: `Graph of ${series} series` });

/** Returns the share of the graph's pixels that have a colour, which only lines do. */
export function paintedShare(page: Page): Promise<number> {
  return page.locator("canvas").evaluate((canvas: HTMLCanvasElement) => {
    const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
    copy?.drawImage(canvas, 0, 0);
    const pixels = copy?.getImageData(0, 0, canvas.width, canvas.height).data ?? new Uint8ClampedArray();
    let painted = 0;
    for (let i = 0; i < pixels.length; i += 4) {
      const [red = 0, green = 0, blue = 0, alpha = 0] = pixels.subarray(i, i + 4);
      if (alpha > 100 && Math.max(red, green, blue) - Math.min(red, green, blue) > 40) painted++;
    }
    return painted / (pixels.length / 4);
  });
}
