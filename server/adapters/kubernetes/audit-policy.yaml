# For kube-apiserver's --audit-policy-file: all that Berth reads of the audit log. No event holds a request's body.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  # Berth's terminals and SSH, and tenants' kubectl, which Berth records itself.
  - level: None
    users: ["system:serviceaccount:berth-system:berth-server"]
    resources: [{group: "", resources: [pods/exec, pods/attach, pods/portforward]}]
  - level: Metadata
    resources: [{group: "", resources: [pods/exec, pods/attach, pods/portforward, pods/ephemeralcontainers]}]
  - level: Metadata
    verbs: [create]
    resources: [{group: "", resources: [pods]}]
