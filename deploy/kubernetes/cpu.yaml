# docs/deployment.md says how to make the image, the secret and the volume.
apiVersion: v1
kind: Service
metadata:
  name: codi
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: codi
  ports:
    - { name: status, port: 8080 }
    - { name: metrics, port: 9464 }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: codi
spec:
  serviceName: codi
  # Change it together with the N of --shard.
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: codi
  template:
    metadata:
      labels:
        app.kubernetes.io/name: codi
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: codi
          image: codi:cpu
          args:
            - serve
            - /etc/codi/cameras.toml
            - --shard=$(POD_INDEX)/3
            - --listen=0.0.0.0:8080
            - --metrics-address=0.0.0.0:9464
          env:
            - name: POD_INDEX
              valueFrom:
                fieldRef:
                  fieldPath: metadata.labels['apps.kubernetes.io/pod-index']
          ports:
            - { name: status, containerPort: 8080 }
            - { name: metrics, containerPort: 9464 }
          readinessProbe:
            httpGet: { path: /health, port: status }
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /health, port: status }
            initialDelaySeconds: 30
            timeoutSeconds: 5
          resources:
            requests: { cpu: "2", memory: 1Gi }
            limits: { cpu: "2", memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: cameras, mountPath: /etc/codi, readOnly: true }
            - { name: scenes, mountPath: /scenes, readOnly: true }
            - { name: history, mountPath: /var/lib/codi }
            - { name: scratch, mountPath: /tmp }
      volumes:
        - name: cameras
          secret: { secretName: codi-cameras }
        - name: scenes
          persistentVolumeClaim: { claimName: codi-scenes, readOnly: true }
        - name: scratch
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: history
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 2Gi }
