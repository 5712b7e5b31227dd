"""What the benchmarks share: workloads, a mock provider, a client, and process accounting."""
