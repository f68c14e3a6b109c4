//! The audit webhook of the cluster `lab`.

use berth_kernel::{Ctx, Error, Exempt, Result, token};
use berth_types::{FindingId, RequestId, Secret, rfc3339};
use berth_wire::PageQuery;
use serde_json::json;

use super::Lab;

impl Lab {
    /// The lab's API server starts before Berth does, so it is the one that chooses the token.
    pub async fn accept_audit_token(&self, token: &Secret) -> Result<()> {
        let mut tx = self.services.store.write_as_system("lab").await?;
        sqlx::query!(
            "insert into audit_webhooks (cluster_id, token_hash) select id, $1 from clusters
             on conflict (cluster_id) do update set token_hash = $1, created_at = excluded.created_at, heard_at = null",
            token::hash(token)
        )
        .execute(tx.conn())
        .await?;
        tx.commit(Exempt::Bookkeeping, ()).await
    }

    /// Sends the event of a privileged pod's refusal, as an API server would, with a token that replaces the cluster's own.
    pub async fn simulate_refused_pod(&self, operator: &Ctx, user: &str) -> Result<FindingId> {
        let (compute, token) = (&self.services.compute, token::mint("berth_audit_"));
        self.accept_audit_token(&token).await?;
        let event = json!({
            "auditID": RequestId::generate(), "requestReceivedTimestamp": rfc3339(self.services.store.clock().now()),
            "verb": "create", "user": { "username": user }, "objectRef": { "resource": "pods", "namespace": "default" },
            "responseStatus": { "code": 403, "message": "Simulated: the pod has a privileged container, which pod security forbids." },
        });
        let batch = json!({ "apiVersion": "audit.k8s.io/v1", "kind": "EventList", "items": [event] });
        compute
            .receive_audit_events(&compute.audit_source("lab", &token).await?, batch.to_string().as_bytes())
            .await?;
        let latest = compute.findings(operator, &Default::default(), &PageQuery::first(1)).await?.items.pop();
        latest.map(|finding| finding.id).ok_or(Error::NotFound("finding"))
    }
}
