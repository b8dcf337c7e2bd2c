- op: replace
  path: /spec/template/spec/containers/0/readinessProbe/httpGet
  value:
    path: /readyz
    port: 17070
- op: add
  path: /spec/template/spec/containers/0/livenessProbe
  value:
    httpGet:
      path: /livez
      port: 17070
    timeoutSeconds: 3
    periodSeconds: 5
    failureThreshold: 4
    terminationGracePeriodSeconds: 2
