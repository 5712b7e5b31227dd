description: Builds the example agent once, for the scenarios that need it.
run: rustc --edition 2024 --crate-name agent --out-dir .dubtape/bin examples/agent/main.rs
timeout: 10m
