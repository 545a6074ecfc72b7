site_name: sklearn_boaw
theme: readthedocs
validation:
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            show_root_full_path: false
            show_root_heading: true
            show_source: false
nav:
  - index.md
  - Guide:
      - inputs.md
      - audio.md
      - pipelines.md
      - scoring.md
      - autoencoder.md
      - stacking.md
      - continuous.md
      - networks.md
      - plots.md
      - saving.md
      - cluster.md
  - Commands:
      - evaluate.md
      - openxbow.md
  - Results:
      - results/index.md
      - results/comparison.md
      - results/encoders.md
      - results/codebooks.md
      - results/stacking.md
      - results/networks.md
      - results/pretrained.md
      - performance.md
  - Reference:
      - api.md
      - methods.md
      - limits.md
      - architecture.md
      - changelog.md
