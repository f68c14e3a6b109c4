# Optional: lets Berth put back three of its admission policies. No policy can limit what it writes into them, so read
# docs/findings.md first. The policies that confine Berth itself must never be named here.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-server-restore
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [berth-pods, berth-tenant-pods, berth-tenant-objects]
    verbs: [get, create, patch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: berth-server-restore
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: berth-server-restore}
subjects:
  - {kind: ServiceAccount, name: berth-server, namespace: berth-system}
