# Needs Kubernetes 1.28 or later, and a Secret named firewatchd with the keys config.toml and
# console-password. docs/fleet.md has the steps.
apiVersion: v1
kind: Service
metadata:
  name: firewatchd
spec:
  clusterIP: None
  selector: {app: firewatchd}
  ports:
    - {name: console, port: 8780}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: firewatchd
spec:
  # Keep replicas equal to SHARDS below. With fewer replicas, some cameras are not watched.
  replicas: 3
  serviceName: firewatchd
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: firewatchd}
  template:
    metadata:
      labels: {app: firewatchd}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: firewatchd}
      containers:
        - name: firewatchd
          image: firewatchd:latest
          args: ["--shard", "$(SHARD)/$(SHARDS)"]
          env:
            - {name: SHARDS, value: "3"}
            - name: SHARD
              valueFrom:
                fieldRef: {fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']"}
            # All shards use one node name, so a camera keeps its MQTT topics on any shard.
            - {name: FIREWATCHD_NODE, value: site}
            - {name: FIREWATCHD_CONSOLE_LISTEN, value: "0.0.0.0:8780"}
            - name: FIREWATCHD_CONSOLE_PASSWORD
              valueFrom:
                secretKeyRef: {name: firewatchd, key: console-password}
            # The time zone in which zone schedules are read.
            - {name: TZ, value: UTC}
          ports:
            - {name: console, containerPort: 8780}
          # The CPU limit also sets how many frames are examined at once: one for each core.
          resources:
            limits: {cpu: "8", memory: 6Gi}
          startupProbe:
            httpGet: {path: /healthz, port: console}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: console}
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/firewatchd, readOnly: true}
            - {name: state, mountPath: /var/lib/firewatchd}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          secret: {secretName: firewatchd}
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 4Gi}
