# Stand-ins for what the GPU Operator installs. No node has the label that its DaemonSet selects.
apiVersion: v1
kind: Namespace
metadata: {name: gpu-operator}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: time-slicing, namespace: gpu-operator}
data: {berth-time-slice-4: "replicas: 4"}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: plugin, namespace: gpu-operator}
spec:
  selector: {matchLabels: {app: plugin}}
  template:
    metadata: {labels: {app: plugin}}
    spec:
      nodeSelector: {nvidia.com/gpu.deploy.device-plugin: "true"}
      containers: [{name: plugin, image: "registry.invalid/plugin:1"}]
      volumes:
        - {name: sockets, hostPath: {path: /var/lib/kubelet/device-plugins}}
        - {name: configs, configMap: {name: time-slicing}}
---
# And a system daemon, with a pod on each node.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: cni, namespace: kube-system}
spec:
  selector: {matchLabels: {app: cni}}
  template:
    metadata: {labels: {app: cni}}
    spec:
      hostNetwork: true
      tolerations: [{operator: Exists}]
      containers: [{name: cni, image: "registry.invalid/cni:1", securityContext: {privileged: true}}]
