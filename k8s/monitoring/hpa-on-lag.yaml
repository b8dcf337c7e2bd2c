# Takes the place of ../hpa.yaml, and needs adapter-rule.yaml.
# UNTESTED: the API server accepts it, but it has never scaled anything.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: web
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  minReplicas: 2
  maxReplicas: 8
  metrics:
    - type: Pods
      pods:
        metric: {name: stillalive_loop_lag}
        target: {type: AverageValue, averageValue: 400m} # 0.4 s: half of readiness.budget
    # Lag stays near zero until the app is nearly full, so alone it would scale down into the next overload.
    - type: ContainerResource
      containerResource:
        name: cpu
        container: web
        target: {type: Utilization, averageUtilization: 70}
  behavior:
    scaleUp:
      policies:
        - {type: Percent, value: 50, periodSeconds: 60} # a backlog outlasts the shortage that caused it
