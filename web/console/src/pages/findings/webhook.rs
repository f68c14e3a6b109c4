//! A cluster's audit webhook: whether it is heard, and the file that sets it up.

use berth_wire::findings::AuditWebhook;

use crate::pages::prelude::*;

const FLAGS: &str = "--audit-policy-file=/etc/kubernetes/audit-policy.yaml\n\
                     --audit-webhook-config-file=/etc/kubernetes/berth-audit.kubeconfig\n\
                     --audit-webhook-batch-max-wait=5s";

fn path(cluster: impl std::fmt::Display) -> String {
    format!("{}/audit-webhook", paths::admin("clusters", cluster))
}

fn page(webhook: &AuditWebhook) -> Page {
    let cluster = &webhook.cluster;
    Page::new("Audit webhook")
        .under("Clusters", "/admin/clusters")
        .under(cluster, paths::admin("clusters", cluster))
        .narrow()
}

pub async fn show(operator: Operator) -> Reply {
    let webhook = operator.services.compute.audit_webhook(&operator.ctx, &operator.param("cluster")?).await?;
    let (here, unless) = (path(&webhook.cluster), operator.lacks(Permission::FleetManage));
    let form = || {
        let facts = Facts::new()
            .row("Address", mono(&webhook.url))
            .or_dash("Token made", webhook.created_at.map(really_when))
            .or_dash("Last heard", webhook.heard_at.map(really_when));
        let revoke = webhook.created_at.map(|_| {
            view! { <ActionButton action=format!("{here}/delete") label="Revoke" look=Look::Quiet unless=unless.clone() /> }
        });
        let warning = webhook.created_at.map(|_| {
            view! { <Notice tone=Tone::Warning text="The present token stops working at once. Events are lost until the API server has the new one." /> }
        });
        let summary = operator.same_request(&here, Ok(serde_json::json!({})));
        page(&webhook)
            .lede("With the API server's audit events, Berth flags refused privileged pods, and shows tenants when staff enter theirs.")
            .body(view! {
                {Card::new("Webhook").aside(revoke).body(facts.view())}
                <PostForm submit="Create token" summary=summary unless=unless.clone()>{warning}</PostForm>
            })
    };
    operator.render(form).await
}

pub async fn submit(mut operator: Operator) -> Reply {
    operator.require(Permission::FleetManage)?;
    let cluster = operator.param("cluster")?;
    let created =
        async { operator.services.compute.create_audit_webhook(&operator.writer()?, &cluster).await }.await;
    let Some(webhook) = operator.accept(created)? else { return show(operator).await };
    let reveal = || {
        let (secret, back) = (webhook.kubeconfig.clone(), path(&webhook.cluster));
        page(&webhook).lede("Save this as berth-audit.kubeconfig on each host of the API server.").body(
            view! {
                <ShownOnce secret=secret what="file" />
                <p>"Then start kube-apiserver with that file, and with Berth's audit policy:"</p>
                <Code text=FLAGS what="flags" />
                <div><LinkButton href=back label="Done" look=Look::Primary /></div>
            },
        )
    };
    operator.render(reveal).await
}

pub async fn revoke(operator: Operator) -> Reply {
    let cluster = operator.param("cluster")?;
    let revoked = operator.services.compute.delete_audit_webhook(&operator.writer()?, &cluster).await;
    operator.report(revoked, &path(cluster), "Revoked the token. The cluster's events are refused.").await
}
