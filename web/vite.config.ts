import react from "@vitejs/plugin-react";
import { defineConfig } from "vite";

const server = process.env.ROOST_URL ?? "http://127.0.0.1:8787";

export default defineConfig({
  plugins: [react()],
  build: { assetsInlineLimit: 0, chunkSizeWarningLimit: 700, license: { fileName: "assets/licenses.md" } },
  server: { proxy: { "/api": server, "/v1": server } },
});
