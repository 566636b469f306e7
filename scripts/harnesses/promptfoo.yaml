# Two stub providers with two prompts each. The weak one errors on one test.
description: quiz
sharing: false
prompts:
  - {label: short, raw: "Repeat {{word}}"}
  - {label: polite, raw: "Please repeat {{word}}"}
providers:
  - {id: "file://provider.js", label: strong, config: {skill: 6}}
  - {id: "file://provider.js", label: weak, config: {skill: 4, fails: plum}}
defaultTest:
  assert:
    - {type: contains, value: "{{word}}", metric: echoed}
    - {type: javascript, value: "output.length < 20", metric: brief}
tests:
  - {vars: {word: fig}, metadata: {language: en}}
  - {vars: {word: plum}, metadata: {language: en}}
  - {vars: {word: Apfel}, metadata: {language: de}}
  - {vars: {word: Kirsche}, metadata: {language: de}}
