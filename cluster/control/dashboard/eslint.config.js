import js from "@eslint/js";
import globals from "globals";

// Users' text must never be parsed as markup.
const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({ property }));

export default [
  js.configs.recommended,
  { languageOptions: { globals: globals.browser }, rules: { "no-restricted-properties": ["error", ...markup] } },
  { files: ["tests/**"], languageOptions: { globals: globals.node } },
];
