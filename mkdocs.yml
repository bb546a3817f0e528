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
  - Using it:
      - Data frames and categories: frames.md
      - Composing solvers: composing.md
      - Statuses and gaps: statuses.md
      - Robust losses and families: families.md
      - Losses with kinks: kinks.md
      - Complex data: complex.md
      - Signals and images: signals.md
      - Many problems at once: batches.md
      - Vertex discriminant analysis: vda.md
      - Paths and cross-validation: paths.md
      - Standard errors: inference.md
      - Formulas: formulas.md
      - Saving a fit: saving.md
      - Estimators: estimators.md
      - Coming from scikit-learn: from-scikit-learn.md
      - Coming from R: from-r.md
      - Plots: plots.md
      - Large data: large-data.md
      - Examples: examples.md
  - Extending it:
      - Writing plugins: plugins.md
      - Any function, any MM map: functions.md
      - Comparing methods: comparing.md
      - "Tutorial: an MM method": tutorial-mm.md
      - "Tutorial: a step rule": tutorial-step.md
      - Interfaces: interfaces.md
      - Testing plugins: testing.md
      - Architecture: architecture.md
  - Reference:
      - API: api.md
      - What works with what: catalogue.md
      - Mathematics: mathematics.md
      - The dual problem and the gap: duality.md
      - Benchmarks: benchmarks.md
