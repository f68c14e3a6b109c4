//! Who may use a tenant's namespace, and as whom.
//!
//! A kubeconfig holds a pass that only names the credential which fetched it, and one cluster. That credential is checked at each
//! request, so the pass ends with it and follows its holder's role. The API server knows nothing of either.

use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use berth_iam::Browser;
use berth_kernel::{Ctx, Error, Event, Export, Origin, Permission, Result, Scope, audit::Renew};
use berth_types::{OrgId, TokenId, TrainingClusterId, printable};
use berth_wire::training::{ClusterKind, ClusterState};
use bytes::Bytes;
use http::{Request, header};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Row,
    route::{Route, route},
    settings, space,
};
use crate::{
    ClusterPath, Compute,
    orchestrator::{Forwarded, OrchestratorError, View, tenant_namespace},
    projects,
    training::read,
};

const PREFIX: &str = "berth_";
const MAX_NAME_CHARS: usize = 253;
const ENDED: Error = Error::Unauthenticated(
    "The token, key or sign-in that fetched this kubeconfig has ended. Fetch a new one.",
);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KubeconfigPass {
    pub org: OrgId,
    cluster: TrainingClusterId,
    credential: TokenId,
    from_browser: bool,
}

/// One request that has been let through.
#[derive(Clone, Debug)]
pub struct KubernetesVisit {
    pass: KubeconfigPass,
    orchestrator: String,
    /// What the caller must go on holding.
    permission: Permission,
    view: View,
}

impl Compute {
    /// Using it does not keep a browser's session from going idle, so say if the caller's credential is one.
    pub async fn kubeconfig(&self, ctx: &Ctx, path: &ClusterPath, from_browser: bool) -> Result<Export> {
        let authority = self.fleet.node_authority().await?.certificate;
        let mut tx = self.store.write(ctx, Permission::InstanceRead, Scope::Org(&path.org)).await?;
        let id = read::find(&mut tx, path).await?;
        let cluster = Row::load(&mut tx, id).await?.ok_or(Error::NotFound("cluster"))?;
        if cluster.kind != ClusterKind::Kubernetes {
            let detail =
                format!("{} is of the kind {}, which has no kubeconfig.", cluster.name, cluster.kind);
            return Err(Error::conflict("wrong_kind", detail));
        }
        let credential = ctx.credential().ok_or_else(Ctx::no_credential)?.id;
        let pass = KubeconfigPass { org: cluster.org, cluster: id, credential, from_browser };
        let token =
            format!("{PREFIX}{id}.{}", BASE64_URL_SAFE_NO_PAD.encode(tx.keyring().seal(id.uuid(), &pass)?));
        let (org, project) = projects::names(&mut tx, cluster.project).await?;
        // JSON's strings are YAML's too.
        let [name, url, authority, namespace, token] = [
            format!("{}.{project}.{org}", cluster.name),
            settings(self)?.url.clone(),
            BASE64_STANDARD.encode(authority),
            tenant_namespace(id),
            token,
        ]
        .map(Value::String);
        let text = format!(
            "apiVersion: v1\nkind: Config\ncurrent-context: {name}\n\
             clusters:\n- name: {name}\n  cluster:\n    server: {url}\n    certificate-authority-data: {authority}\n\
             contexts:\n- name: {name}\n  context:\n    cluster: {name}\n    user: {name}\n    namespace: {namespace}\n\
             users:\n- name: {name}\n  user:\n    token: {token}\n"
        );
        tx.commit(request_event("kubernetes.kubeconfig", ctx, &cluster, json!({})), ()).await?;
        Ok(Export::whole(
            format!("{}.kubeconfig", cluster.name),
            "text/plain; charset=utf-8",
            text.into_bytes(),
        ))
    }

    /// It does not yet say whether the pass still counts.
    pub fn open_kubeconfig(&self, token: &str) -> Result<KubeconfigPass> {
        let open = || {
            let (cluster, sealed) = token.strip_prefix(PREFIX)?.split_once('.')?;
            let (cluster, sealed) =
                (cluster.parse::<TrainingClusterId>().ok()?, BASE64_URL_SAFE_NO_PAD.decode(sealed).ok()?);
            self.store.keyring().open(cluster.uuid(), &sealed).ok()
        };
        open().ok_or(Error::Unauthenticated("Use the token of a kubeconfig from `berth cluster kubeconfig`."))
    }

    pub async fn kubeconfig_holder(&self, pass: &KubeconfigPass, origin: Origin) -> Result<Ctx> {
        if !pass.from_browser {
            return self.iam.authenticate_credential(pass.credential, origin).await?.ok_or(ENDED);
        }
        match self.iam.authenticate_browser(pass.credential, origin, false).await? {
            Browser::SignedIn(ctx) => Ok(ctx),
            Browser::SignedOut | Browser::Challenged => Err(ENDED),
        }
    }

    /// With the operator's cluster that has its namespace.
    async fn reach_space(
        &self,
        ctx: &Ctx,
        pass: &KubeconfigPass,
        permission: Permission,
    ) -> Result<(Row, String)> {
        let mut tx = self.store.read(ctx, permission, Scope::Org(&pass.org.into())).await?;
        let cluster =
            Row::load(&mut tx, pass.cluster).await?.filter(|cluster| cluster.state != ClusterState::Deleting);
        let cluster = cluster.ok_or(Error::NotFound("cluster"))?;
        let orchestrator = space::orchestrator(&mut tx, cluster.id).await?;
        let orchestrator = orchestrator.ok_or_else(|| cluster.illegal("used", "running"))?;
        Ok((cluster, orchestrator))
    }

    /// Decides on a request to the API server, and records any that could change something, before it is sent. While the cluster
    /// is not in use, its tenant can still read, and delete the volume claims that it pays for.
    pub async fn visit_kubernetes(
        &self,
        ctx: &Ctx,
        pass: &KubeconfigPass,
        request: &Request<Bytes>,
    ) -> Result<KubernetesVisit> {
        let (cluster, orchestrator) = self.reach_space(ctx, pass, Permission::InstanceRead).await?;
        let (path, headers, org) = (request.uri().path(), request.headers(), pass.org.into());
        let route = route(request.method(), path, &tenant_namespace(cluster.id))?;
        if headers.keys().any(|name| name.as_str().starts_with("impersonate-")) {
            return Err(Error::Forbidden("You can act only as yourself. Leave out --as.".to_owned()));
        }
        if headers.contains_key(header::UPGRADE) && !route.is_stream() {
            return Err(Error::Forbidden(
                "Only exec, attach and port-forward can switch protocols.".to_owned(),
            ));
        }
        let grant = ctx.grant(&org).ok_or(Error::NotFound("org"))?;
        let (permission, view) =
            match (route, grant.refusal(Permission::InstanceManage, Some(cluster.project))) {
                (Route::Own { resource, name }, _) => {
                    (Permission::InstanceRead, View::Own { resource, name: name.map(str::to_owned) })
                }
                (Route::Read, Some(_)) => (Permission::InstanceRead, View::Viewer),
                (Route::Read, None) => (Permission::InstanceManage, View::Manager),
                (Route::Act { .. }, Some(refusal)) => return Err(Error::Forbidden(refusal)),
                (Route::Act { verb, .. }, None) if verb != "delete" && !cluster.state.is_in_use() => {
                    return Err(cluster.illegal("given work", "running, resizing or recovering"));
                }
                (Route::Act { verb, resource, name }, None) => {
                    let name = name.map(str::to_owned).or_else(|| stated_name(request.body()));
                    let [resource, name] = [Some(resource), name.as_deref()]
                        .map(|text| text.map(|text| printable(text, MAX_NAME_CHARS)));
                    let detail = json!({ "verb": verb, "resource": resource, "name": name });
                    let tx = self.store.write(ctx, Permission::InstanceManage, Scope::Org(&org)).await?;
                    tx.commit(request_event("kubernetes.request", ctx, &cluster, detail), ()).await?;
                    (Permission::InstanceManage, View::Manager)
                }
            };
        Ok(KubernetesVisit { pass: pass.clone(), orchestrator, permission, view })
    }

    pub async fn forward_to_kubernetes(
        &self,
        visit: &KubernetesVisit,
        request: Request<Bytes>,
    ) -> Result<Forwarded> {
        let tenants = self.cluster(&visit.orchestrator)?.tenants();
        tenants.forward(visit.pass.cluster, visit.view.clone(), request).await.map_err(|error| match error {
            OrchestratorError::Refused(reason) => Error::conflict("no_kubernetes", reason),
            OrchestratorError::Unavailable(cause) => {
                tracing::warn!(cause, "could not forward a tenant's request");
                Error::Unavailable("The Kubernetes API server does not answer. Try again.".to_owned())
            }
        })
    }

    /// Answers once the caller could no longer make that request.
    pub async fn until_barred(&self, ctx: &Ctx, visit: &KubernetesVisit) -> Error {
        let check = || async {
            self.reach_space(&self.iam.renew(ctx).await?, &visit.pass, visit.permission).await.map(drop)
        };
        self.until_failing(visit.pass.org, check).await
    }
}

/// Its target is the request, or these would crowd the cluster's timeline.
fn request_event(action: &'static str, ctx: &Ctx, cluster: &Row, mut detail: Value) -> Event {
    detail["cluster_id"] = json!(cluster.id);
    let request = ctx.origin_or_new().request_id;
    Event::new(action, request, &cluster.name).detail(detail)
}

/// Of a new object, if it is sent as JSON.
fn stated_name(body: &[u8]) -> Option<String> {
    let object: Value = serde_json::from_slice(body).ok()?;
    object["metadata"]["name"].as_str().map(str::to_owned)
}
