// For the report's page, which runs in a browser as one plain script.
const browser = ["document", "ResizeObserver"];
const errors = `array-callback-return consistent-return eqeqeq no-const-assign no-dupe-keys
  no-eval no-implied-eval no-loss-of-precision no-new-func no-redeclare no-self-compare no-shadow
  no-undef no-unreachable no-unsafe-optional-chaining no-unused-expressions no-unused-vars no-var
  prefer-const use-isnan valid-typeof`.split(/\s+/);

export default [{
  files: ["**/*.js"],
  languageOptions: {
    sourceType: "script",
    globals: Object.fromEntries(browser.map((name) => [name, "readonly"])),
  },
  rules: {
    ...Object.fromEntries(errors.map((rule) => [rule, "error"])),
    // Names from a snapshot must never be parsed as markup.
    "no-restricted-properties": ["error",
      ...["innerHTML", "outerHTML", "insertAdjacentHTML", "write"].map((property) => ({ property }))],
  },
}];
