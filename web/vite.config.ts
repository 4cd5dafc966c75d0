import { defineConfig } from "vitest/config";

const server = process.env.HALITE_URL ?? "http://127.0.0.1:4242";

export default defineConfig({
  // Relative URLs let a proxy serve the UI under any path.
  base: "./",
  html: { cspNonce: "STYLE_NONCE" },
  build: {
    outDir: "static/app",
    // The Content-Security-Policy allows no data: URL.
    assetsInlineLimit: 0,
    chunkSizeWarningLimit: 800,
    license: { fileName: "assets/licenses.txt" },
  },
  server: { proxy: { "/api": server } },
  test: { include: ["src/**/*.test.ts"] },
});
