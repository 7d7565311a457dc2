import { defineConfig } from "@playwright/test";

// Unit tests run in Node.js, with no browser and no server.
export default defineConfig({ testDir: "src", forbidOnly: !!process.env.CI, workers: 1, reporter: "list" });
