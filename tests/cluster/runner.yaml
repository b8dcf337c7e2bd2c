# The pod in which the tests run on a user's own cluster. scripts/e2e names each run in place of RUN_NAME.
# From there they reach pod and Service IPs, and can signal the containers of that node.
apiVersion: v1
kind: Namespace
metadata:
  name: RUN_NAME
  labels: {stillalive/e2e: RUN_NAME, pod-security.kubernetes.io/enforce: privileged}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: runner, namespace: RUN_NAME}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: RUN_NAME
  labels: {stillalive/e2e: RUN_NAME}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: runner, namespace: RUN_NAME}]
---
apiVersion: v1
kind: Pod
metadata: {name: runner, namespace: RUN_NAME}
spec:
  serviceAccountName: runner
  hostPID: true
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  containers:
    - name: runner
      image: stillalive-e2e:runner
      imagePullPolicy: Never
      command: [/bin/sleep, 4h]
      workingDir: /checkout
      securityContext: {privileged: true}
      env:
        - {name: KUBECONFIG, value: /tmp/kubeconfig}
        - {name: SIDECAR_BINARY, value: /usr/local/bin/stillalive}
        - {name: E2E_RESULTS, value: /results}
        - {name: E2E_RUN, value: RUN_NAME}
        - {name: E2E_IMAGE, value: "stillalive:e2e"}
        - {name: E2E_POSTGRES_IMAGE, value: "stillalive-e2e:postgres"}
        - {name: E2E_NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
