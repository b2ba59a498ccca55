site_name: fairopt
site_description: Bias mitigation with accuracy-fairness Pareto fronts and confirmed bounds
theme:
  name: mkdocs
  highlightjs: false
nav:
  - index.md
  - Start:
      - tour.md
      - own-data.md
      - alternative.md
      - from-other-tools.md
  - Manual:
      - data.md
      - rules.md
      - choosing.md
      - methods.md
      - study-files.md
      - python.md
      - extending.md
      - scaling.md
  - api.md
  - Evidence:
      - benchmarks.md
      - reproductions.md
  - architecture.md
extra_css: [site.css]
markdown_extensions:
  - pymdownx.superfences
  - pymdownx.highlight:
      noclasses: true
  - pymdownx.snippets:
      check_paths: true
plugins:
  - search
  - markdown-exec
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_source: false
            heading_level: 2
            filters: ["!^_"]
validation:
  anchors: warn
