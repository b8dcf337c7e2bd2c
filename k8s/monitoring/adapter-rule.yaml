# Helm values for prometheus-adapter, which give hpa-on-lag.yaml its metrics.
# UNTESTED with the adapter itself. The tests run its queries in a real Prometheus.
rules:
  custom:
    - seriesQuery: stillalive_loop_utilization{namespace!="",pod!=""}
      resources:
        overrides:
          namespace: {resource: namespace}
          pod: {resource: pod}
      name:
        matches: ^stillalive_loop_utilization$
        as: stillalive_loop_utilization
      metricsQuery: max by (<<.GroupBy>>) (<<.Series>>{<<.LabelMatchers>>})
    - seriesQuery: stillalive_request_wait_seconds{namespace!="",pod!=""}
      resources:
        overrides:
          namespace: {resource: namespace}
          pod: {resource: pod}
      name:
        matches: ^stillalive_request_wait_seconds$
        as: stillalive_request_wait
      # It grows without bound, and an HPA scales in proportion: uncapped, one hung pod would ask for dozens.
      metricsQuery: max by (<<.GroupBy>>) (clamp_max(avg_over_time(<<.Series>>{<<.LabelMatchers>>}[1m]), 1))
    # For autoscalers that name it.
    - seriesQuery: stillalive_loop_lag_max_seconds{namespace!="",pod!=""}
      resources:
        overrides:
          namespace: {resource: namespace}
          pod: {resource: pod}
      name:
        matches: ^stillalive_loop_lag_max_seconds$
        as: stillalive_loop_lag
      metricsQuery: max by (<<.GroupBy>>) (clamp_max(avg_over_time(<<.Series>>{<<.LabelMatchers>>}[1m]), 1))
