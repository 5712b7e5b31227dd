// For the whole repository: run it from the root, with `--config`.

import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import globals from "globals";
import typescript from "typescript-eslint";

export default defineConfig(
  globalIgnores(["target", "**/dist", "**/.venv"]),
  js.configs.recommended,
  { ignores: ["src/**"], languageOptions: { globals: globals.node } },
  { files: ["src/**"], languageOptions: { globals: globals.browser } },
  { files: ["**/*.ts"], extends: [typescript.configs.strict] },
  {
    files: ["packages/node/src/**/*.ts"],
    extends: [typescript.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
  },
);
