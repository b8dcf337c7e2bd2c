"""What scripts/demo runs: one app, overloaded and then hung, judged by three liveness probes at once."""
