# Keeps every HA store of one namespace under half full. Apply rbac.yaml first, then:
#   kubectl apply -n NAMESPACE -f compactor.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: ckpt-tui-compactor
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ckpt-tui-compactor-read
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ckpt-tui-read}
subjects:
  - {kind: ServiceAccount, name: ckpt-tui-compactor}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ckpt-tui-compactor-compact
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ckpt-tui-compact}
subjects:
  - {kind: ServiceAccount, name: ckpt-tui-compactor}
---
# Backups and the journal, which should outlive the pod.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: ckpt-tui-compactor
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 5Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ckpt-tui-compactor
spec:
  replicas: 1
  strategy: {type: Recreate}  # the volume has one writer
  selector:
    matchLabels: {app.kubernetes.io/name: ckpt-tui-compactor}
  template:
    metadata:
      labels: {app.kubernetes.io/name: ckpt-tui-compactor}
    spec:
      serviceAccountName: ckpt-tui-compactor
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: compactor
          image: ckpt-tui:0.1.0  # build it from the Dockerfile, and name your own registry
          args: [compact, "k8s://$(NAMESPACE)", --watch, --apply, --yes, --json]
          env:
            - name: NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
            - name: XDG_STATE_HOME
              value: /state
          resources:
            requests: {cpu: 50m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /state}
      volumes:
        - name: state
          persistentVolumeClaim: {claimName: ckpt-tui-compactor}
