site_name: Suffice
site_description: Is this benchmark evidence enough for the decision?
site_dir: out/site
use_directory_urls: false
strict: true

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  # The default fonts come from another host.
  font: false
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default, primary: white}
    - {media: "(prefers-color-scheme: dark)", scheme: slate, primary: black}
  features: [content.code.copy, navigation.tabs, navigation.footer, search.highlight, toc.integrate]

extra_css: [site.css]

# The navigation is in docs/.nav.yml.
plugins: [search, awesome-nav]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}

hooks: [scripts/site_hooks.py]
