import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["**/target/"] },
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error", "no-eval": "error" },
  },
  { files: ["*.js", "**/*.mjs"], languageOptions: { globals: globals.node } },
  {
    // The files of each program share one scope. tsc sees them together, and finds undefined names.
    files: ["engine/page/*.js", "tools/export/viewer/*.js"],
    languageOptions: { sourceType: "script" },
    rules: { "no-undef": "off", "no-unused-vars": ["error", { vars: "local" }] },
  },
];
