root: true
extends: eslint:recommended
env: {browser: true, es6: true}
parserOptions: {ecmaVersion: 2019, sourceType: script}
rules:
  # The files share one scope, in which tsc checks the names.
  no-undef: off
  no-unused-vars: [error, {vars: local}]
  eqeqeq: error
  indent: [error, tab, {ignoredNodes: [ConditionalExpression]}]
  max-len: [error, {code: 100, tabWidth: 4}]
  no-eval: error
  no-var: error
  prefer-const: error
  quotes: [error, double, avoid-escape]
  semi: error
  strict: [error, global]
  # Names and source stay text.
  no-restricted-properties:
    - error
    - property: innerHTML
    - property: outerHTML
    - property: insertAdjacentHTML
