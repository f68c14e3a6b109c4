# The account of berth-server, and all that it may do. admission.yaml keeps it to its own namespaces.
apiVersion: v1
kind: Namespace
metadata:
  name: berth-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: berth-server
  namespace: berth-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-server
# Each rule is one line of JSON, which a cluster's check reads too.
rules:
  - {"apiGroups": [""], "resources": ["namespaces"], "verbs": ["get", "list", "create", "patch", "delete"]}
  - {"apiGroups": [""], "resources": ["serviceaccounts", "services"], "verbs": ["get", "create", "patch"]}
  - {"apiGroups": [""], "resources": ["resourcequotas"], "verbs": ["get", "list", "create", "patch", "delete"]}
  - {"apiGroups": [""], "resources": ["pods"], "verbs": ["get", "list", "watch", "create", "patch", "delete"]}
  - {"apiGroups": [""], "resources": ["pods/exec"], "verbs": ["get", "create"]}
  - {"apiGroups": [""], "resources": ["pods/log"], "verbs": ["get"]}
  - {"apiGroups": [""], "resources": ["secrets"], "verbs": ["create", "patch", "deletecollection"]}
  - {"apiGroups": [""], "resources": ["persistentvolumeclaims"], "verbs": ["get", "list", "create", "patch", "delete"]}
  - {"apiGroups": [""], "resources": ["nodes"], "verbs": ["get", "list", "watch", "patch"]}
  - {"apiGroups": ["networking.k8s.io"], "resources": ["networkpolicies"], "verbs": ["get", "list", "create", "patch"]}
  - {"apiGroups": ["k8s.cni.cncf.io"], "resources": ["network-attachment-definitions"], "verbs": ["get", "create"]}
  - {"apiGroups": ["nvidia.com"], "resources": ["nvidiadrivers"], "verbs": ["list"]}
  - {"apiGroups": ["storage.k8s.io"], "resources": ["storageclasses"], "verbs": ["get"]}
  - {"apiGroups": ["snapshot.storage.k8s.io"], "resources": ["volumesnapshots"], "verbs": ["get", "create", "delete"]}
  - {"apiGroups": ["resource.k8s.io"], "resources": ["resourceclaimtemplates"], "verbs": ["get", "create"]}
  - {"apiGroups": ["resource.k8s.io"], "resources": ["resourceslices"], "verbs": ["list"]}
  - {"apiGroups": ["resource.k8s.io"], "resources": ["deviceclasses"], "verbs": ["get"]}
  - {"apiGroups": ["apps"], "resources": ["daemonsets"], "verbs": ["list"]}
  - {"apiGroups": ["rbac.authorization.k8s.io"], "resources": ["rolebindings", "clusterroles", "clusterrolebindings"], "verbs": ["list"]}
  - {"apiGroups": ["admissionregistration.k8s.io"], "resources": ["validatingadmissionpolicies", "validatingadmissionpolicybindings"], "verbs": ["list"]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: berth-server
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: berth-server
subjects:
  - kind: ServiceAccount
    name: berth-server
    namespace: berth-system
---
# Nothing binds this until you do, in the device plugin's namespace: see docs/findings.md.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-server-gpu-config
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [get]}
