import type { Halite, Series } from "./halite";

/** The time of the newest samples. */
export const end = Math.floor(Date.now() / 1000) * 1000;
export const endParam = `end=${new Date(end).toISOString()}`;

export const html = `<img src=x onerror="alert(1)"><script>alert(2)</script>"'&amp;\\`;

export function series(labels: Series["labels"], count: number, step: number, value: (i: number) => number): Series {
  const times = Array.from({ length: count }, (_, i) => end - (count - 1 - i) * step);
  return { labels, cells: { times, values: times.map((_, i) => value(i)) } };
}

export const point = (labels: Series["labels"], value: number, time = end): Series => ({
  labels,
  cells: { times: [time], values: [value] },
});

export async function fillDefaultTable(halite: Halite) {
  const rooms = ["attic", "cellar", "kitchen"];
  await halite.put("default", [
    ...rooms.map((room, r) => series({ __name__: "temperature", room }, 241, 15_000, () => 10 * (r + 1) + 0.125)),
    point({ __name__: "temperature", room: "attic" }, 9, end - 86_400_000),
    point({ __name__: "hostile", text: html }, 1),
    point({ __name__: html, [html]: "v" }, 1),
    point({ __name__: "corrected" }, 111),
    { labels: { __name__: "sys.big" }, cells: { times: [end], ints: ["9007199254740993"] } },
  ]);
  await halite.put("default", [point({ __name__: "corrected" }, 222)]);
}

/** The view that draws all of fillCrowd. */
export const crowdView = `#/explore?table=crowd&q=noise&range=999s&step=1s&${endParam}&nocache=1`;

/** Makes a table with 500 series of 1,000 points. They are noisy, and have all their digits. */
export async function fillCrowd(halite: Halite) {
  halite.run(["table", "create", "crowd"]);
  const noise = (n: number) => (Math.abs(Math.sin(n)) * 43_758.5453) % 1;
  const all = Array.from({ length: 500 }, (_, s) =>
    series(
      { __name__: "noise", id: String(s) },
      1000,
      1000,
      (i) => s / 5 + 9 * Math.sin(i / 50 + s) + 5 * noise(s * 1000 + i),
    ),
  );
  for (let i = 0; i < all.length; i += 100) await halite.put("crowd", all.slice(i, i + 100));
}
