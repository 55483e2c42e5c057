import js from "@eslint/js";

const message = "A name from a recording must stay text.";

export default [
  js.configs.recommended,
  {
    rules: {
      // tsc knows which names exist.
      "no-undef": "off",
      eqeqeq: "error",
      "no-eval": "error",
      "no-implied-eval": "error",
      "no-var": "error",
      "prefer-const": ["error", { destructuring: "all" }],
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML", "write"].map((property) => ({ property, message })),
      ],
    },
  },
];
