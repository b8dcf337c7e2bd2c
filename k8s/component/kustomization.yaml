# Adds the sidecar to each Deployment labelled stillalive/sidecar=true. Its first container
# needs an httpGet readiness probe, and its pod template an annotation with that probe's port
# and path:  stillalive/app: 3000/api/health/live
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: sidecar.yaml
    target: &labelled
      kind: Deployment
      labelSelector: stillalive/sidecar=true
  - path: probes.yaml
    target: *labelled
