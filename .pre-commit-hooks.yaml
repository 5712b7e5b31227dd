- id: dubtape-check
  name: dubtape check
  description: Check cassettes, goldens, scenarios and config with the dubtape that is installed.
  entry: dubtape check
  language: system
  pass_filenames: false
  files: (^|/)(cassettes/|goldens/|scenarios/|dubtape\.toml$)
- id: dubtape-check-build
  name: dubtape check
  description: The same check, with a dubtape that pre-commit builds from source.
  entry: dubtape check
  language: rust
  pass_filenames: false
  files: (^|/)(cassettes/|goldens/|scenarios/|dubtape\.toml$)
