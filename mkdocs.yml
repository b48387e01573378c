# `make docs` builds the manual into site/. Any warning, such as a dead link or a page missing from `nav`, fails it.
site_name: inherited-learned
site_description: Tell what a network learned from what it inherited from its inputs.
strict: true
exclude_docs: |
  /theme/hooks.py
  /tools/
  /stored/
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
  features: [content.code.copy, navigation.footer, navigation.tabs, search.highlight]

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
  - Start:
      - Home: index.md
      - concepts.md
      - tutorials/rnn.md
      - tutorials/sweep.md
      - tutorials/task.md
      - tutorials/agent.md
      - tutorials/choices.md
  - How to:
      - All tasks: how-to/README.md
      - how-to/audit.md
      - how-to/model.md
      - how-to/inconclusive.md
      - how-to/baselines.md
      - how-to/use.md
      - how-to/layers.md
      - how-to/statistics.md
      - how-to/recordings.md
      - how-to/language.md
      - how-to/fixed-points.md
      - how-to/figures.md
      - how-to/frameworks.md
      - how-to/sweep.md
      - how-to/summary.md
      - how-to/tasks.md
      - how-to/agents.md
      - how-to/extend.md
      - how-to/mazes.md
      - how-to/choices.md
      - how-to/latents.md
      - how-to/tables.md
      - how-to/mlflow.md
      - how-to/slurm.md
  - Method:
      - method/audit.md
      - method/use.md
      - method/statistics.md
      - method/constants.md
      - method/error-rates.md
      - method/training.md
      - method/mazes.md
      - method/choices.md
  - Reference:
      - Python API:
          - api/README.md
          - api/episodes.md
          - api/audits.md
          - api/reports.md
          - api/statistics.md
          - api/dynamics.md
          - api/runs.md
      - reference/keys.md
      - reference/metrics.md
      - reference/files.md
      - reference/data.md
  - Findings:
      - findings/mazes.md
      - findings/choices.md
      - Scorecard: results/scorecard.md
      - Tables of the mazes: results/README.md
      - Tables of the choice tasks: results/disrnn.md
      - findings/studies.md
      - Casebook:
          - casebook/README.md
          - casebook/value_beliefs.md
          - casebook/belief_geometry.md
          - casebook/grokking.md
          - casebook/parts_of_speech.md
          - casebook/it_cortex.md
          - casebook/number_units.md
  - Developing:
      - architecture.md
      - speed.md
      - changelog.md
