nav:
  - Start: README.md
  - Guides: [guides/*.md]
  - Verbs: [verbs/*.md]
  - Concepts: [concepts/*.md]
  - Reference: [reference/*.md]
  - Development: ["*.md"]
