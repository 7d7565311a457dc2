import { execFileSync } from "node:child_process";
import { resolve } from "node:path";

/** Builds the binary, with the current contents of dist, unless ROOST_BIN is set. */
export default function buildBinary() {
  if (process.env.ROOST_BIN) return;
  process.env.ROOST_BIN = resolve("node_modules/.cache/roost");
  execFileSync("go", ["build", "-o", process.env.ROOST_BIN, "../cmd/roost"], {
    stdio: "inherit",
    env: { ...process.env, CGO_ENABLED: "0" },
  });
}
