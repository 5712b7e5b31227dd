import { dubtape } from "dubtape/vitest/config";
import { defineConfig } from "vitest/config";

export default defineConfig({ plugins: [dubtape()] });
