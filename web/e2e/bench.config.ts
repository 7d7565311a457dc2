import tests from "../playwright.config";

export default { ...tests, testDir: ".", testMatch: "*.bench.ts", globalSetup: "./build.ts", timeout: 180_000 };
