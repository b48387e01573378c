# `make docs` builds the manual into site/. Any warning, such as a dead link or a page missing from `nav`, fails it.
site_name: inherited-learned
site_description: Tell what a network learned from what it inherited from its inputs.
strict: true
exclude_docs: |
  /theme/hooks.py
  __pycache__/
not_in_nav: |
  /results/*.md
  /files/
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

hooks: [docs/theme/hooks.py]
watch: [README.md, examples, inherited_learned]
extra_css: [theme/manual.css]
extra:
  generator: false
  polyfills: [theme/iframe-worker.js]  # without a script of this name, `offline` fetches one from the internet

theme:
  name: material
  font: false  # or every page would fetch fonts from the internet
  palette: {primary: blue grey, accent: deep orange}
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]

markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}  # the anchors that GitHub makes

plugins:
  - search:
      separator: '[\s\-,:;!=?\[\]()"`/*]+|\.(?!\d)'  # so that `epochs` finds `train.epochs=5`
  - offline  # site/index.html opens from the disk, with search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            heading_level: 2
            members_order: source
            show_labels: false
            filters: ["!^_"]
            docstring_section_style: list
            docstring_options: {returns_multiple_items: false, returns_named_value: false, warn_missing_types: false}
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false

nav:
  - Home: index.md
  - concepts.md
  - Tutorials:
      - tutorials/rnn.md
      - tutorials/sweep.md
      - tutorials/task.md
      - tutorials/agent.md
      - tutorials/choices.md
  - Audit a network:
      - audit.md
      - audit-baselines.md
      - audit-use.md
      - audit-models.md
      - audit-inputs.md
      - audit-many.md
      - statistics.md
      - recordings.md
      - language.md
      - figures.md
      - audit-own.md
      - dynamics.md
      - audit-data.md
      - audit-methods.md
  - Run sweeps:
      - running.md
      - tasks.md
      - agents.md
      - summary.md
      - tracking.md
      - slurm.md
      - extending.md
      - mazes.md
  - Model choices:
      - disrnn.md
      - baselines.md
      - disrnn-reading.md
      - disrnn-methods.md
  - Data:
      - files.md
      - data.md
  - The two papers:
      - results.md
      - Scorecard: results/scorecard.md
      - Tables of the mazes: results/README.md
      - Tables of the choice tasks: results/disrnn.md
      - methods.md
      - appendices.md
  - Look up:
      - reference.md
      - speed.md
      - architecture.md
      - changelog.md
  - Python API:
      - api/README.md
      - api/episodes.md
      - api/audits.md
      - api/reports.md
      - api/statistics.md
      - api/dynamics.md
      - api/runs.md
