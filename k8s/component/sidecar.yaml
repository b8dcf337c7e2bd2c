apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      initContainers:
        - name: stillalive
          image: stillalive:0.2.0
          imagePullPolicy: IfNotPresent
          restartPolicy: Always
          args:
            - run
            - --app.url=http://$(POD_IP):$(APP_PORT_AND_PATH)
          env:
            - name: POD_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.podIP
            - name: APP_PORT_AND_PATH
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['stillalive/app']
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
