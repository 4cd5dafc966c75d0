import { createRequire } from "node:module";
import { defineConfig } from "vitest/config";

const require = createRequire(import.meta.url);

// Grafana lends these to its plug-ins, so the bundle holds our code alone.
const shared = ["react", "@grafana/data", "@grafana/runtime", "@grafana/ui"];

export default defineConfig({
  build: {
    outDir: "dist/halitedb-halite-datasource",
    // Grafana loads AMD modules, and a UMD one is that.
    lib: { entry: "src/module.ts", formats: ["umd"], name: "halite", fileName: () => "module.js" },
    sourcemap: true,
    rolldownOptions: { external: shared, output: { globals: (name) => name } },
  },
  test: {
    include: ["src/**/*.test.{ts,tsx}"],
    environment: "jsdom",
    setupFiles: "src/testing/setup.ts",
    // Only a bundler can load their ES modules, but Node can load their CommonJS.
    alias: shared.map((name) => ({ find: new RegExp(`^${name}$`), replacement: require.resolve(name) })),
    // Grafana's packages are slow to load, so all files share one copy.
    isolate: false,
    fileParallelism: false,
    testTimeout: 60_000,
  },
});
