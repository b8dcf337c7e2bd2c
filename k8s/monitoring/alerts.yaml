# Each alert has an entry in docs/operating.md and cases in alerts.test.yaml.
# An incident raises one alert: each rule leaves out, with `unless`, what an earlier one explains better.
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

        # One alert for a namespace, since every replica sees the same outage.
        - alert: StillaliveDatabaseDown
          expr: count by (namespace) (stillalive_database_up == 0)
          for: 2m
          labels:
            severity: critical
          annotations:
            summary: "{{ $value }} pod(s) in {{ $labels.namespace }} cannot use their database"
            runbook: docs/operating.md#stillalivedatabasedown

        - alert: StillaliveClientsUnanswered
          expr: |
            stillalive_clients_unanswered_seconds > 120
            unless stillalive_database_up == 0
            unless ignoring (state) (
              stillalive_state{state="dead"} == 1
              and ignoring (state, reason) increase(stillalive_deaths_total[10m]) > 0
            )
          labels:
            severity: critical
          annotations:
            summary: "The clients of {{ $labels.namespace }}/{{ $labels.pod }} get no answers"
            runbook: docs/operating.md#stillaliveclientsunanswered

        # Overloaded in over half of 20 samples, because a drained pod turns healthy for a while and would reset
        # a plain `for`. A sample in which a number is not known does not count. A hung app has a long wait too.
        - alert: StillaliveAppBusy
          expr: |
            count_over_time(max without (state) (
              (
                stillalive_state{state="busy"} == 1
                or stillalive_state{state="healthy"} == 1 and ignoring (state) stillalive_ready == 0
                or stillalive_loop_utilization > 0.9
                or stillalive_request_wait_seconds > 1
              )
              unless ignoring (state) stillalive_state{state!~"healthy|busy"} == 1
              unless ignoring (state) stillalive_clients_unanswered_seconds > 0
              unless ignoring (state) stillalive_database_up == 0
            )[10m:30s]) > 10
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.namespace }}/{{ $labels.pod }} is overloaded most of the time"
            runbook: docs/operating.md#stillaliveappbusy

        # The kube_pod_* series come from kube-state-metrics. They make the alert more exact, but are optional.
        - alert: StillaliveAppUnready
          expr: |
            avg_over_time(stillalive_ready{stillalive_standby!="true"}[2m]) < 0.5 and stillalive_ready
            unless stillalive_starting_or_stopping == 1
            unless ignoring (state) (
              stillalive_state{state="starting"} == 1 unless ignoring (state) stillalive_starting_or_stopping
            )
            unless on (namespace, pod) kube_pod_deletion_timestamp
            unless (
              stillalive_app_refuses_sidecar == 1
              unless on (namespace, pod) kube_pod_status_ready{condition="false"} == 1
            )
            unless ignoring (probe) (
              stillalive_probe_redirected{probe="readiness"} == 1
              and on (namespace, pod) kube_pod_status_ready{condition="true"} == 1
            )
            unless ignoring (reason) increase(stillalive_deaths_total[10m]) > 0
            unless stillalive_database_up == 0
            unless stillalive_clients_unanswered_seconds > 120
            unless sum without (state) (avg_over_time(stillalive_state{state=~"healthy|busy"}[2m])) > 0.5
            unless ignoring (state) (
              stillalive_state{state="unknown"} == 1
              unless ignoring (state, probe) stillalive_probe_redirected{probe="liveness"} == 1
            )
          for: 4m
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.namespace }}/{{ $labels.pod }} is out of service, and is not being restarted"
            runbook: docs/operating.md#stillaliveappunready

        - alert: StillaliveBypassed
          expr: count by (namespace) (stillalive_bypass_mode == 1)
          for: 1h
          labels:
            severity: warning
          annotations:
            summary: "{{ $value }} pod(s) in {{ $labels.namespace }} have been bypassed for an hour"
            runbook: docs/operating.md#stillalivebypassed

        - alert: StillaliveEvidenceMissing
          expr: |
            stillalive_socket_evidence == 0
            or max without (state) (stillalive_state{state="unknown"}) == 1
              unless ignoring (probe) stillalive_probe_redirected{probe="liveness"} == 1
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
