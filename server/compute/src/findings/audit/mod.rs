//! The Kubernetes audit webhook: each cluster's token for it. [`intake`] takes its batches, and [`events`] reads them.

mod events;
mod intake;

use base64::{Engine, prelude::BASE64_STANDARD};
use berth_kernel::{Ctx, Error, Event, Permission, Result, Scope, Tx, token};
use berth_types::{ClusterId, Ref, Secret};
use berth_wire::findings::AuditWebhook;
pub use intake::{AuditSource, MAX_AUDIT_BYTES};
use serde_json::json;
use url::Url;

use crate::Compute;

/// A cluster's name follows it.
pub const AUDIT_PATH: &str = "/berth/audit/";

impl Compute {
    async fn find_audit_webhook(
        &self,
        tx: &mut Tx,
        cluster: &Ref<ClusterId>,
    ) -> Result<(ClusterId, AuditWebhook)> {
        let row = sqlx::query!(
            r#"select id, name, created_at as "created_at?", heard_at
               from clusters left join audit_webhooks on cluster_id = id where id = $1 or name = $2"#,
            cluster.uuid(),
            cluster.name(),
        );
        let row = row.fetch_optional(tx.conn()).await?.ok_or(Error::NotFound("cluster"))?;
        let path = format!("{AUDIT_PATH}{}", row.name);
        let url = match &self.settings().kubernetes {
            Some(settings) => Url::parse(&settings.webhook_url)
                .and_then(|url| url.join(&path))
                .map_err(Error::internal)?
                .into(),
            None => self.iam.url(&path),
        };
        let (created_at, heard_at) = (row.created_at, row.heard_at);
        Ok((
            row.id.into(),
            AuditWebhook { cluster: row.name, url, created_at, heard_at, token: None, kubeconfig: None },
        ))
    }

    pub async fn audit_webhook(&self, ctx: &Ctx, cluster: &Ref<ClusterId>) -> Result<AuditWebhook> {
        let mut tx = self.store.read(ctx, Permission::FleetRead, Scope::Installation).await?;
        Ok(self.find_audit_webhook(&mut tx, cluster).await?.1)
    }

    /// Its token replaces any earlier one.
    pub async fn create_audit_webhook(&self, ctx: &Ctx, cluster: &Ref<ClusterId>) -> Result<AuditWebhook> {
        let (authority, token) =
            (self.fleet.node_authority().await?.certificate, token::mint("berth_audit_"));
        let mut tx = self.store.write(ctx, Permission::FleetManage, Scope::Installation).await?;
        let (id, AuditWebhook { url, .. }) = self.find_audit_webhook(&mut tx, cluster).await?;
        if !url.starts_with("https://") {
            let detail = "An API server sends its token only over TLS. Set `kubernetes.listen`, or an https `public_url`.";
            return Err(Error::conflict("needs_tls", detail));
        }
        sqlx::query!(
            "insert into audit_webhooks (cluster_id, token_hash) values ($1, $2)
             on conflict (cluster_id) do update set token_hash = $2, created_at = excluded.created_at, heard_at = null",
            id.uuid(),
            token::hash(&token),
        )
        .execute(tx.conn())
        .await?;
        let webhook = self.find_audit_webhook(&mut tx, cluster).await?.1;
        let authority = self.settings().kubernetes.as_ref().map(|_| authority.as_str());
        let kubeconfig = Some(audit_kubeconfig(&url, &token, authority));
        let webhook = AuditWebhook { kubeconfig, token: Some(token), ..webhook };
        tx.commit(Event::new("audit_webhook.create", id, &webhook.cluster), webhook).await
    }

    pub async fn delete_audit_webhook(&self, ctx: &Ctx, cluster: &Ref<ClusterId>) -> Result<()> {
        let mut tx = self.store.write(ctx, Permission::FleetManage, Scope::Installation).await?;
        let (id, webhook) = self.find_audit_webhook(&mut tx, cluster).await?;
        let deleted = sqlx::query!("delete from audit_webhooks where cluster_id = $1", id.uuid());
        if deleted.execute(tx.conn()).await?.rows_affected() == 0 {
            return Err(Error::NotFound("audit webhook"));
        }
        tx.commit(Event::new("audit_webhook.delete", id, webhook.cluster), ()).await
    }
}

fn audit_kubeconfig(url: &str, token: &Secret, authority_pem: Option<&str>) -> Secret {
    let mut server = json!({ "server": url });
    if let Some(pem) = authority_pem {
        server["certificate-authority-data"] = json!(BASE64_STANDARD.encode(pem));
    }
    let kubeconfig = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "berth",
        "contexts": [{ "name": "berth", "context": { "cluster": "berth", "user": "api-server" } }],
        "clusters": [{ "name": "berth", "cluster": server }],
        "users": [{ "name": "api-server", "user": { "token": token.expose() } }],
    });
    Secret::new(format!("{kubeconfig:#}\n"))
}
