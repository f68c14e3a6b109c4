# Berth puts a changed policy back. Whoever changes one here or in tenants.yaml after a release raises its label
# `berth.dev/version`, which is 0 if absent, or replicas of the earlier release would undo that.
#
# What no pod in a project's namespace may be, whoever makes it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: berth-pods
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods, pods/ephemeralcontainers]
  matchConditions:
    - name: in-a-project
      expression: request.namespace.startsWith('berth-proj-')
    # Otherwise a pod from before the policy could not lose its finalizers.
    - name: spec-changes
      expression: oldObject == null || object.spec != oldObject.spec
  variables:
    - name: containers
      expression: >-
        object.spec.containers + object.spec.?initContainers.orValue([]) + object.spec.?ephemeralContainers.orValue([])
    - name: org
      expression: namespaceObject.metadata.?labels['berth.dev/org'].orValue('')
    - name: volumes
      expression: object.spec.?volumes.orValue([])
    # A cluster's check sets NVIDIA_VISIBLE_DEVICES=all, to see whether the toolkit obeys.
    - name: probe
      expression: >-
        object.metadata.?labels['berth.dev/probe'].hasValue() &&
        namespaceObject.metadata.?labels['berth.dev/probe'].hasValue()
  validations:
    - message: a container may not be privileged, or able to gain privileges
      expression: >-
        variables.containers.all(c, !c.?securityContext.privileged.orValue(false) &&
          !c.?securityContext.allowPrivilegeEscalation.orValue(true))
    - message: a container may not add capabilities
      expression: variables.containers.all(c, size(c.?securityContext.capabilities.add.orValue([])) == 0)
    - message: a pod may not share the node's namespaces or ports
      expression: >-
        !object.spec.?hostNetwork.orValue(false) && !object.spec.?hostPID.orValue(false) &&
        !object.spec.?hostIPC.orValue(false) &&
        variables.containers.all(c, c.?ports.orValue([]).all(p, p.?hostPort.orValue(0) == 0))
    - message: a volume may only be a claim, a secret or an empty directory, and never a host path or an API token
      expression: variables.volumes.all(v, has(v.persistentVolumeClaim) || has(v.secret) || has(v.emptyDir))
    - message: envFrom hides which variables it sets
      expression: variables.containers.all(c, size(c.?envFrom.orValue([])) == 0)
    - message: a variable may not give orders to a GPU vendor's container toolkit
      expression: >-
        variables.probe || variables.containers.all(c, c.?env.orValue([]).all(e,
          !(e.name.startsWith('NVIDIA_') || e.name == 'AMD_VISIBLE_DEVICES') ||
          e.name in ['NVIDIA_DISABLE_REQUIRE', 'NVIDIA_DRIVER_CAPABILITIES', 'NVIDIA_TF32_OVERRIDE'] ||
          e.name == 'NVIDIA_VISIBLE_DEVICES' && e.?value.orValue('') == 'void'))
    - message: a container without GPUs from NVIDIA's device plugin must set NVIDIA_VISIBLE_DEVICES=void
      expression: >-
        variables.containers.all(c, c.?env.orValue([]).exists(e, e.name == 'NVIDIA_VISIBLE_DEVICES') ||
          c.?resources.limits.orValue({}).exists(name, name.startsWith('nvidia.com/') && c.resources.limits[name] != '0'))
    - message: a pod may not ask for devices by mount or annotation
      expression: >-
        variables.containers.all(c, c.?volumeMounts.orValue([]).all(m, !m.mountPath.contains('run/nvidia-container-devices'))) &&
        object.metadata.?annotations.orValue({}).all(key, !key.startsWith('cdi.k8s.io/'))
    - message: a pod may not be aimed at another org's node, by name or by toleration
      expression: >-
        (oldObject != null || !has(object.spec.nodeName)) &&
        object.spec.?tolerations.orValue([]).all(t, t.?key.orValue('') != '' &&
          (t.key != 'berth.dev/dedicated' || t.?operator.orValue('Equal') == 'Equal' && t.?value.orValue('') == variables.org))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: berth-pods
spec:
  policyName: berth-pods
  validationActions: [Deny]
---
# A role cannot be limited to namespaces by their names, so this does it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: berth-server
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: ["*"]
        apiVersions: ["*"]
        operations: ["*"]
        resources: ["*/*"]
        scope: Namespaced
      - apiGroups: [""]
        apiVersions: [v1]
        operations: ["*"]
        resources: [namespaces]
  matchConditions:
    - name: by-berth
      expression: request.userInfo.username == 'system:serviceaccount:berth-system:berth-server'
  variables:
    - name: kind
      expression: request.resource.resource
  validations:
    - message: Berth may change only its projects' namespaces, and those of their Kubernetes clusters
      expression: >-
        (variables.kind == 'namespaces' ? request.name : request.namespace).matches('^berth-(proj|kube)-')
    - message: a project's namespace must enforce the Restricted or the Baseline level
      expression: >-
        variables.kind != 'namespaces' || object == null ||
        object.metadata.?labels['pod-security.kubernetes.io/enforce'].orValue('') in ['restricted', 'baseline']
    - message: a project's service must be headless
      expression: >-
        variables.kind != 'services' || object.spec.?clusterIP.orValue('') == 'None' && !has(object.spec.externalIPs)
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: berth-server
spec:
  policyName: berth-server
  validationActions: [Deny]
