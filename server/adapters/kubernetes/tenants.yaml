# What selling clusters of `kind: kubernetes` needs, beyond rbac.yaml and admission.yaml.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-server-tenants
# The policy of the same name keeps each of these to tenants' namespaces.
rules:
  - {apiGroups: [""], resources: [serviceaccounts], verbs: [impersonate], resourceNames: [berth-tenant-viewer, berth-tenant-manager]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings], verbs: [get, create, patch, delete]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], verbs: [bind], resourceNames: [berth-tenant-viewer, berth-tenant-manager]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [roles], verbs: [create, patch, bind, escalate], resourceNames: [berth-kinds-viewer, berth-kinds-manager]}
  - {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], verbs: [get, create, patch]}
  - {apiGroups: [k8s.cni.cncf.io], resources: [network-attachment-definitions], verbs: [patch, delete]}
  - {apiGroups: [kueue.x-k8s.io], resources: [resourceflavors, clusterqueues], verbs: [get, create, patch, delete]}
  - {apiGroups: [kueue.x-k8s.io], resources: [localqueues], verbs: [get, create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: berth-server-tenants
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: berth-server-tenants}
subjects:
  - {kind: ServiceAccount, name: berth-server, namespace: berth-system}
---
# Bound in a tenant's namespace, for everyone who can read its cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-tenant-viewer
rules:
  - apiGroups: [""]
    resources: [pods, pods/log, configmaps, services, endpoints, serviceaccounts, persistentvolumeclaims, events, resourcequotas, limitranges, replicationcontrollers]
    verbs: [get, list, watch]
  - {apiGroups: [""], resources: [namespaces], verbs: [get]}
  - {apiGroups: [apps], resources: [deployments, replicasets, statefulsets, daemonsets, controllerrevisions], verbs: [get, list, watch]}
  - {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [get, list, watch]}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [get, list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get, list, watch]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [get, list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [get, list, watch]}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [get, list, watch]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims, resourceclaimtemplates], verbs: [get, list, watch]}
  - {apiGroups: [metrics.k8s.io], resources: [pods], verbs: [get, list]}
  - {apiGroups: [k8s.cni.cncf.io], resources: [network-attachment-definitions], verbs: [get, list, watch]}
  - {apiGroups: [kueue.x-k8s.io], resources: [localqueues, workloads], verbs: [get, list, watch]}
---
# Bound there as well, for those who can manage it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-tenant-manager
rules:
  - apiGroups: [""]
    resources: [pods, configmaps, secrets, services, serviceaccounts, persistentvolumeclaims]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - {apiGroups: [""], resources: [pods/exec, pods/attach, pods/portforward], verbs: [get, create]}
  - {apiGroups: [apps], resources: [deployments, replicasets, statefulsets, daemonsets], verbs: [create, update, patch, delete, deletecollection]}
  - {apiGroups: [apps], resources: [deployments/scale, replicasets/scale, statefulsets/scale], verbs: [get, update, patch]}
  - {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [create, update, patch, delete, deletecollection]}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [create, update, patch, delete, deletecollection]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [create, update, patch, delete, deletecollection]}
---
# The rest of what keeps Berth's own account to its namespaces.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: berth-server-tenants
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [rbac.authorization.k8s.io], apiVersions: ["*"], operations: ["*"], resources: [roles, rolebindings]}
      - {apiGroups: [admissionregistration.k8s.io], apiVersions: ["*"], operations: ["*"], resources: [mutatingwebhookconfigurations]}
      - {apiGroups: [kueue.x-k8s.io], apiVersions: ["*"], operations: ["*"], resources: ["*"]}
  matchConditions:
    - name: by-berth
      expression: request.userInfo.username == 'system:serviceaccount:berth-system:berth-server'
  variables:
    - name: kind
      expression: request.resource.resource
    - name: it
      expression: dyn(object)
  validations:
    - message: Berth may make roles, queues and webhooks only for its tenants' namespaces
      expression: >-
        (request.?namespace.orValue('') == '' ? request.name : request.namespace).startsWith('berth-kube-')
    - message: Berth's webhook may see only its tenants' namespaces
      expression: >-
        variables.kind != 'mutatingwebhookconfigurations' || variables.it.?webhooks.orValue([]).all(w,
          w.?matchConditions.orValue([]).exists(c, c.expression == "request.namespace.startsWith('berth-kube-')"))
    - message: Berth may bind a role only to a service account of that namespace
      expression: >-
        variables.kind != 'rolebindings' || object == null ||
        variables.it.?subjects.orValue([]).all(s, s.kind == 'ServiceAccount' && s.namespace == request.namespace)
    - message: Berth may open only add-ons' kinds to tenants
      expression: >-
        variables.kind != 'roles' || variables.it.?rules.orValue([]).all(r, r.apiGroups.all(g,
          g.contains('.') && !g.endsWith('.k8s.io') && !(g in ['k8s.cni.cncf.io', 'kueue.x-k8s.io'])))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: berth-server-tenants
spec:
  policyName: berth-server-tenants
  validationActions: [Deny]
---
# What no pod in a tenant's namespace may be, whoever makes it. The namespace enforces the Baseline level as well.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: berth-tenant-pods
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods]}
  matchConditions:
    - name: of-a-tenant
      expression: request.namespace.startsWith('berth-kube-')
  variables:
    - name: owner
      expression: namespaceObject.metadata.labels
    - name: annotations
      expression: object.metadata.?annotations.orValue({})
    - name: containers
      expression: object.spec.containers + object.spec.?initContainers.orValue([])
  validations:
    - message: a pod must select its own cluster's nodes, and may not set nodeName
      expression: >-
        (oldObject != null || !has(object.spec.nodeName)) &&
        object.spec.?nodeSelector['berth.dev/cluster'].orValue('') == variables.owner['berth.dev/cluster']
    - message: a pod may not tolerate every taint, or that of another org's node
      expression: >-
        object.spec.?tolerations.orValue([]).all(t, t.?key.orValue('') != '' && (t.key != 'berth.dev/dedicated' ||
          t.?operator.orValue('Equal') == 'Equal' && t.?value.orValue('') == variables.owner['berth.dev/org']))
    - message: a pod may not have a priority class, with which it could preempt the node's own pods
      expression: object.spec.?priority.orValue(0) <= 0
    - message: a pod may not run as one of Berth's service accounts
      expression: "!object.spec.?serviceAccountName.orValue('').startsWith('berth-tenant-')"
    - message: a pod needs a grace period of at least a second, so that its node confirms its end
      expression: object.spec.?terminationGracePeriodSeconds.orValue(30) > 0
    - message: a volume may only be a claim, an empty directory, a secret, a config map or a projection
      expression: >-
        object.spec.?volumes.orValue([]).all(v, has(v.persistentVolumeClaim) || has(v.ephemeral) || has(v.emptyDir) ||
          has(v.secret) || has(v.configMap) || has(v.projected) || has(v.downwardAPI))
    - message: a pod may attach only the network `fabric`, and may not ask for devices by annotation
      expression: >-
        variables.annotations[?'k8s.v1.cni.cncf.io/networks'].orValue('fabric') == 'fabric' &&
        variables.annotations.all(key, !key.startsWith('v1.multus-cni.io/') && !key.startsWith('cdi.k8s.io/'))
    - message: an image can be changed only in a container that always pulls it
      expression: >-
        oldObject == null || variables.containers.all(c, c.imagePullPolicy == 'Always' ||
          (oldObject.spec.containers + oldObject.spec.?initContainers.orValue([])).exists(old, old.image == c.image))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: berth-tenant-pods
spec:
  policyName: berth-tenant-pods
  validationActions: [Deny]
---
# And what its other objects may not be.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: berth-tenant-objects
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [services, secrets, persistentvolumeclaims]}
      - {apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [pods]}
  matchConditions:
    - name: of-a-tenant
      expression: request.namespace.startsWith('berth-kube-')
  variables:
    - name: kind
      expression: request.resource.resource
    - name: it
      expression: dyn(object)
    - name: old
      expression: dyn(oldObject)
    - name: by_tenant
      expression: request.userInfo.username.startsWith('system:serviceaccount:' + request.namespace + ':')
    - name: classes
      expression: namespaceObject.metadata.?annotations['berth.dev/storage-classes'].orValue('')
  validations:
    - message: a service may have only addresses inside the cluster
      expression: >-
        variables.kind != 'services' ||
        variables.it.spec.type in ['ClusterIP', 'ExternalName'] && size(variables.it.spec.?externalIPs.orValue([])) == 0
    - message: a secret may not hold a service account's token
      expression: variables.kind != 'secrets' || variables.it.type != 'kubernetes.io/service-account-token'
    - message: a volume claim must name a storage class that is on sale
      messageExpression: "'a volume claim must name a storage class that is on sale: [' + variables.classes + ']'"
      expression: >-
        variables.kind != 'persistentvolumeclaims' || oldObject != null ||
        variables.classes != '' && variables.it.spec.?storageClassName.orValue('') in variables.classes.split(',')
    - message: a volume claim must be for a new volume of its class
      expression: >-
        variables.kind != 'persistentvolumeclaims' ||
        !variables.it.metadata.?annotations['volume.beta.kubernetes.io/storage-class'].hasValue() &&
        !has(variables.it.spec.selector) && !variables.it.spec.?dataSourceRef.?namespace.hasValue() &&
        (oldObject != null && !variables.by_tenant ||
          variables.it.spec.?volumeName.orValue('') == (oldObject == null ? '' : variables.old.spec.?volumeName.orValue('')) &&
          variables.it.spec.?volumeAttributesClassName.orValue('') == '')
    - message: a pod that may still run cannot be deleted by force, since its node must confirm its end
      expression: >-
        variables.kind != 'pods' || !variables.by_tenant || dyn(request).options.?gracePeriodSeconds.orValue(1) != 0 ||
        !has(variables.old.spec.nodeName) || variables.old.status.phase in ['Succeeded', 'Failed'] ||
        variables.old.metadata.?deletionGracePeriodSeconds.orValue(1) == 0
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: berth-tenant-objects
spec:
  policyName: berth-tenant-objects
  validationActions: [Deny]
