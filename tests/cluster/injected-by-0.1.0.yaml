# What release 0.1.0 made of k8s/before.yaml. Such pods are running: never bring this up to date.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 2
  selector:
    matchLabels:
      app: web
  template:
    metadata:
      labels:
        app: web
      annotations:
        stillalive/injected: '{"format": 1, "containers": {"web": {"sidecar": "stillalive", "port": 17070, "livenessProbe": {"httpGet": {"path": "/api/health/live", "port": "http"}, "timeoutSeconds": 1, "periodSeconds": 30, "failureThreshold": 3}, "readinessProbe": {"httpGet": {"path": "/api/health/live", "port": "http"}, "timeoutSeconds": 1, "periodSeconds": 15, "failureThreshold": 3}}}}'
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        seccompProfile:
          type: RuntimeDefault
      initContainers:
        - name: stillalive
          image: stillalive:0.1.0
          imagePullPolicy: IfNotPresent
          restartPolicy: Always
          args:
            - run
            - --app.url=http://$(POD_IP):3000/api/health/live
          env:
            - name: POD_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.podIP
          ports:
            - name: stillalive
              containerPort: 17070
          startupProbe:
            httpGet:
              path: /healthz
              port: 17070
            periodSeconds: 1
            timeoutSeconds: 2
            failureThreshold: 30
          livenessProbe:
            httpGet:
              path: /healthz
              port: 17070
            periodSeconds: 2
            timeoutSeconds: 4
            failureThreshold: 2
            terminationGracePeriodSeconds: 1
          resources:
            requests:
              cpu: 100m
              memory: 16Mi
            limits:
              memory: 64Mi
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop:
                - ALL
            seccompProfile:
              type: RuntimeDefault
      containers:
        - name: web
          image: node-ssr:example
          env:
            - name: DATABASE_URL
              valueFrom:
                secretKeyRef:
                  name: database
                  key: url
          ports:
            - name: http
              containerPort: 3000
          readinessProbe:
            httpGet:
              path: /readyz
              port: 17070
            timeoutSeconds: 1
            periodSeconds: 15
            failureThreshold: 3
          livenessProbe:
            httpGet:
              path: /livez
              port: 17070
            timeoutSeconds: 3
            periodSeconds: 5
            failureThreshold: 4
            terminationGracePeriodSeconds: 2
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
            limits:
              cpu: 400m
              memory: 512Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
