# Each alert has an entry in docs/operating.md and cases in alerts.test.yaml.
# Without the Prometheus Operator, what stands under `spec` is an ordinary rule file.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: stillalive
spec:
  groups:
    - name: stillalive
      rules:
        - alert: StillaliveAppDead
          expr: |
            increase(stillalive_deaths_total[10m]) > 0
            and ignoring (reason) stillalive_observe_mode == 0
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.namespace }}/{{ $labels.pod }} was found dead ({{ $labels.reason }})"
            runbook: docs/operating.md#stillaliveappdead

        - alert: StillaliveWouldHaveKilled
          expr: |
            increase(stillalive_deaths_total[10m]) > 0
            and ignoring (reason) stillalive_observe_mode == 1
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.namespace }}/{{ $labels.pod }} would have been restarted ({{ $labels.reason }})"
            runbook: docs/operating.md#stillalivewouldhavekilled

        - alert: StillaliveClientsUnanswered
          expr: stillalive_clients_unanswered_seconds > 120
          labels:
            severity: critical
          annotations:
            summary: "The clients of {{ $labels.namespace }}/{{ $labels.pod }} get no answers"
            runbook: docs/operating.md#stillaliveclientsunanswered

        # Utilization rises first where the app has it, and the wait elsewhere.
        # A share of the time, because a drained pod turns healthy for a while and would reset a plain `for`.
        - alert: StillaliveAppBusy
          expr: |
            avg_over_time(stillalive_state{state="busy"}[10m]) > 0.5
            or ignoring (state) avg_over_time(stillalive_loop_utilization[10m]) > 0.9
            or ignoring (state) quantile_over_time(0.5, stillalive_request_wait_seconds[10m]) > 1
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.namespace }}/{{ $labels.pod }} is overloaded most of the time"
            runbook: docs/operating.md#stillaliveappbusy

        # One alert for a namespace, since every replica sees the same outage.
        - alert: StillaliveDatabaseDown
          expr: count by (namespace) (stillalive_database_up == 0)
          for: 2m
          labels:
            severity: critical
          annotations:
            summary: "{{ $value }} pod(s) in {{ $labels.namespace }} cannot use their database"
            runbook: docs/operating.md#stillalivedatabasedown

        - alert: StillaliveEvidenceMissing
          expr: |
            stillalive_socket_evidence == 0
            or max without (state) (stillalive_state{state="unknown"}) == 1
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: "A hang in {{ $labels.namespace }}/{{ $labels.pod }} would be found late, or never"
            runbook: docs/operating.md#stillaliveevidencemissing

        - alert: StillaliveUnreachable
          expr: up{job="stillalive"} == 0
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: "The sidecar of {{ $labels.namespace }}/{{ $labels.pod }} cannot be scraped"
            runbook: docs/operating.md#stillaliveunreachable
