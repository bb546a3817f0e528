site_name: optframe
theme:
  name: readthedocs
  highlightjs: false
exclude_docs: |
  __pycache__/
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - Getting started: index.md
  - Fit a model:
      - Composing solvers: composing.md
      - Data frames and categories: frames.md
      - Formulas: formulas.md
      - Paths and cross-validation: paths.md
      - Examples: examples.md
  - Read and keep a fit:
      - Statuses and gaps: statuses.md
      - Standard errors: inference.md
      - Plots: plots.md
      - Saving a fit: saving.md
  - Choose a model:
      - Robust losses and families: families.md
      - Losses with kinks: kinks.md
      - Vertex discriminant analysis: vda.md
      - Complex data: complex.md
      - Signals and images: signals.md
  - Scale up:
      - Large data: large-data.md
      - Many problems at once: batches.md
  - Work with other tools:
      - Coming from R: from-r.md
      - Coming from scikit-learn: from-scikit-learn.md
      - Estimators: estimators.md
  - Add your own method:
      - Writing plugins: plugins.md
      - Testing plugins: testing.md
      - Any function, any MM map: functions.md
      - Comparing methods: comparing.md
      - "Tutorial: an MM method": tutorial-mm.md
      - "Tutorial: a step rule": tutorial-step.md
  - Reference:
      - API: api.md
      - What works with what: catalogue.md
      - Interfaces: interfaces.md
      - What a step rule can use: step-tools.md
      - Mathematics: mathematics.md
      - The dual problem and the gap: duality.md
      - Architecture: architecture.md
      - Benchmarks: benchmarks.md
