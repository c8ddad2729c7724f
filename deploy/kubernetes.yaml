# A cluster of three nodes. Put your image and your pipelines below, then run:
#   kubectl create secret generic rowrelay --from-literal=ROWRELAY_SECRET=$(openssl rand -hex 32) --from-literal=ROWRELAY_TOKEN=$(openssl rand -hex 16)
#   kubectl apply -f deploy/kubernetes.yaml
# Add your databases' passwords to that secret: each of its keys can be used as ${NAME} in rowrelay.yaml.
apiVersion: v1
kind: ConfigMap
metadata: {name: rowrelay}
data:
  rowrelay.yaml: |
    data_dir: /var/lib/rowrelay/data
    listen: 0.0.0.0:8083
    log_format: json
    allowed_hosts: ["*.svc", "*.svc.cluster.local"]
    cluster:
      secret: ${ROWRELAY_SECRET}
      peers:
        rowrelay-0: rowrelay-0.rowrelay-peers:7300
        rowrelay-1: rowrelay-1.rowrelay-peers:7300
        rowrelay-2: rowrelay-2.rowrelay-peers:7300
    pipelines: []
---
apiVersion: v1
kind: Service
metadata: {name: rowrelay-peers}
spec:
  clusterIP: None
  # The nodes must find each other before they are ready, since none is ready until they have elected a leader.
  publishNotReadyAddresses: true
  selector: {app: rowrelay}
  ports: [{name: raft, port: 7300}]
---
apiVersion: v1
kind: Service
metadata: {name: rowrelay}
spec:
  selector: {app: rowrelay}
  ports: [{name: api, port: 8083}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: rowrelay}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: rowrelay}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: rowrelay}
spec:
  serviceName: rowrelay-peers
  replicas: 3
  # A new cluster forms only when all three nodes are up, so don't wait for one pod to be ready before starting the next.
  podManagementPolicy: Parallel
  minReadySeconds: 15
  selector: {matchLabels: {app: rowrelay}}
  template:
    metadata: {labels: {app: rowrelay}}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, fsGroup: 10001, fsGroupChangePolicy: OnRootMismatch, seccompProfile: {type: RuntimeDefault}}
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: rowrelay}}}
      containers:
        - name: rowrelay
          image: rowrelay
          imagePullPolicy: IfNotPresent
          args: [run, --config, /etc/rowrelay/rowrelay.yaml]
          envFrom: [{secretRef: {name: rowrelay}}]
          ports: [{name: api, containerPort: 8083}, {name: raft, containerPort: 7300}]
          # Neither probe depends on a source or a target, and followers are ready too.
          startupProbe: {httpGet: {path: /healthz, port: api}, periodSeconds: 2, failureThreshold: 150}
          livenessProbe: {httpGet: {path: /healthz, port: api}, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /readyz, port: api}, periodSeconds: 2, timeoutSeconds: 5}
          resources: {requests: {cpu: 500m, memory: 512Mi}}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: data, mountPath: /var/lib/rowrelay}, {name: config, mountPath: /etc/rowrelay}]
      volumes: [{name: config, configMap: {name: rowrelay}}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 20Gi}}}
