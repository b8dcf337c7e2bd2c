"""What the sidecar costs, beside other servers that could answer a probe. See docs/results.md."""
