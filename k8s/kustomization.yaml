# The example as it was during the incident: kubectl apply -k k8s
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: shop
resources:
  - namespace.yaml
  - postgres.yaml
  - service.yaml
  - hpa.yaml
  - before.yaml
