import { defineConfig } from "@playwright/test";
import { withDubtape } from "dubtape/playwright/config";

export default withDubtape(
  defineConfig({
    timeout: 120_000,
    expect: { timeout: 60_000 },
    webServer: { command: "node server.js", port: Number(process.env.PORT) },
    use: { launchOptions: { executablePath: process.env.CHROMIUM } },
  }),
);
