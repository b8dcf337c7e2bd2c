"""What the tests, the demo and the benchmarks share: the sidecar, PostgreSQL, load and a kubelet."""
