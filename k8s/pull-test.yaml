# A throwaway pod that shows whether a namespace can pull and admit the sidecar. Put the image in place of
# the word in capitals. It asks for the least that the sidecar does, so a LimitRange that refuses the sidecar
# refuses this too.
apiVersion: v1
kind: Pod
metadata:
  name: stillalive-pull
spec:
  restartPolicy: Never
  # imagePullSecrets: [{name: registry}]
  containers:
    - name: stillalive
      image: IMAGE
      args: [--version]
      resources:
        requests: {cpu: 10m, memory: 16Mi}
        limits: {cpu: 50m, memory: 64Mi}
      securityContext:
        runAsNonRoot: true
        readOnlyRootFilesystem: true
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}
