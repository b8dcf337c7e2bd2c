# kubectl apply -k k8s/monitoring -n NAMESPACE
# Needs the Prometheus Operator. hpa-on-lag.yaml and adapter-rule.yaml are optional, and applied by hand.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - pod-monitor.yaml
  - alerts.yaml
configMapGenerator:
  - name: stillalive-dashboard
    files:
      - stillalive.json=dashboard.json
    options:
      disableNameSuffixHash: true
      labels:
        grafana_dashboard: "1" # what the dashboard loader in Grafana's Helm chart looks for
