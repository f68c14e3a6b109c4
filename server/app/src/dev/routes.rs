//! The `/v1/dev` routes, for the operator. `serve` does not have them.

use std::sync::Arc;

use axum::{Extension, response::Response};
use berth_api::{
    Routes,
    extract::{Input, Operator},
    reply,
};
use berth_kernel::{Ctx, Error, Event, Permission, Result, Scope, check_range};
use berth_lab::{Fault, Lab, stripe::StripeControl};
use berth_types::{Name, NodeId, OrgId, Ref, Secret, StatedTime, text_enum};
use berth_wire::{Page, fleet::FleetNode};
use serde::{Deserialize, Serialize};
use serde_json::json;
use time::Duration;
use tokio::sync::Mutex;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::data_dir::DataDir;

const TAG: &str = "Development mode";
const MAX_ADVANCE: Duration = Duration::days(3660);

struct Dev {
    lab: Arc<Lab>,
    dir: Arc<DataDir>,
    /// Keyed requests take turns, or their held transactions could use up the connections that they wait for.
    keyed: Mutex<()>,
}

pub fn all(lab: Arc<Lab>, dir: Arc<DataDir>) -> Routes {
    Routes::new()
        .routes(routes!(create_tenant))
        .routes(routes!(advance_clock))
        .routes(routes!(inject_fault))
        .routes(routes!(list_mail))
        .routes(routes!(control_stripe))
        .layer(Extension(Arc::new(Dev { lab, dir, keyed: Mutex::new(()) })))
}

impl Dev {
    /// These routes take many transactions. This one spans them only to hold an idempotency key and
    /// the audit event, which a lab can afford and a service must not.
    async fn once<T: Serialize>(
        &self,
        ctx: &Ctx,
        action: &'static str,
        request: &impl Serialize,
        act: impl AsyncFnOnce(&Ctx) -> Result<T>,
    ) -> Result<T> {
        let store = &self.lab.services.store;
        let event = Event::new(action, store.installation(), "installation").detail(json!(request));
        let begin = || store.write(ctx, Permission::FleetManage, Scope::Installation);
        if ctx.idempotency().is_none() {
            // Moving the clock and controlling Stripe check no permission themselves.
            ctx.require(Permission::FleetManage, Scope::Installation)?;
            let answer = act(ctx).await?;
            return begin().await?.commit(event, answer).await;
        }
        let (_turn, mut tx) = (self.keyed.lock().await, begin().await?);
        tx.lift_timeouts().await?;
        let answer = act(&ctx.clone().with_idempotency(None)).await?;
        tx.commit(event, answer).await
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct CreateDevTenant {
    name: Name,
    gpu_quota: i32,
}

#[derive(Serialize, ToSchema)]
struct DevTenant {
    id: OrgId,
    name: String,
    /// The owner's. It does not expire, and is shown once.
    #[schema(required = false)]
    token: Secret,
}

/// Create an org with the project `default` and an owner.
#[utoipa::path(post, path = "/v1/dev/tenants", tag = TAG, request_body = CreateDevTenant, responses((status = 201, body = DevTenant)))]
async fn create_tenant(
    Extension(dev): Extension<Arc<Dev>>,
    Operator(ctx): Operator,
    Input(request): Input<CreateDevTenant>,
) -> Response {
    let create = async |operator: &Ctx| {
        let tenant = dev.lab.create_tenant(operator, &request.name, request.gpu_quota).await?;
        Ok(DevTenant { id: tenant.org.id, name: tenant.org.name, token: tenant.token })
    };
    reply::created(dev.once(&ctx, "dev.tenant", &request, create).await)
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct AdvanceClock {
    /// Up to ten years. Zero only waits for the work under way.
    advance_seconds: i64,
}

#[derive(Serialize, ToSchema)]
struct DevClock {
    now: StatedTime,
}

/// Move business time, stopping at each due moment until its work is done.
#[utoipa::path(post, path = "/v1/dev/clock", tag = TAG, request_body = AdvanceClock, responses((status = 200, body = DevClock)))]
async fn advance_clock(
    Extension(dev): Extension<Arc<Dev>>,
    Operator(ctx): Operator,
    Input(request): Input<AdvanceClock>,
) -> Response {
    let advance = async |_: &Ctx| {
        check_range("advance_seconds", request.advance_seconds, 0..=MAX_ADVANCE.whole_seconds())?;
        let remember = |setting| dev.dir.remember_clock(setting).map_err(Error::internal);
        dev.lab.advance_with(Duration::seconds(request.advance_seconds), remember).await?;
        Ok(DevClock { now: dev.lab.services.store.clock().now().into() })
    };
    reply::ok(dev.once(&ctx, "dev.clock", &request, advance).await)
}

text_enum! {
    /// `offline` cuts off the node's agent and kubelet, but not its BMC. After `update_fails`, a rollout fails on the
    /// node and can be rolled back, until `update_works`.
    DevFaultKind {
        Offline = "offline",
        Online = "online",
        Xid = "xid",
        Condition = "condition",
        UpdateFails = "update_fails",
        UpdateWorks = "update_works",
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct InjectFault {
    #[schema(value_type = String)]
    node: Ref<NodeId>,
    kind: DevFaultKind,
    /// The Xid's number.
    code: Option<u32>,
    /// Such as `link_flapping` or `disk_failing`.
    condition: Option<String>,
}

/// Break or mend a simulated node. It answers once Berth has recorded that.
#[utoipa::path(post, path = "/v1/dev/faults", tag = TAG, request_body = InjectFault, responses((status = 200, body = FleetNode)))]
async fn inject_fault(
    Extension(dev): Extension<Arc<Dev>>,
    Operator(ctx): Operator,
    Input(request): Input<InjectFault>,
) -> Response {
    let inject = async |operator: &Ctx| {
        let fault = match (request.kind, request.code, &request.condition) {
            (DevFaultKind::Offline, None, None) => Fault::Offline,
            (DevFaultKind::Online, None, None) => Fault::Online,
            (DevFaultKind::UpdateFails, None, None) => Fault::UpdatesFail(true),
            (DevFaultKind::UpdateWorks, None, None) => Fault::UpdatesFail(false),
            (DevFaultKind::Xid, Some(code), None) => {
                check_range("code", code, 1..=999).map(|()| Fault::Xid(code))?
            }
            (DevFaultKind::Condition, None, Some(name)) => Fault::Condition(
                name.parse().map_err(|error| Error::invalid("condition", format!("{error}")))?,
            ),
            (DevFaultKind::Condition, None, None) | (_, _, Some(_)) => {
                return Err(Error::invalid(
                    "condition",
                    "Send one with the kind condition, and with no other.",
                ));
            }
            _ => return Err(Error::invalid("code", "Send a code with the kind xid, and with no other.")),
        };
        dev.lab.inject(operator, &request.node, fault).await
    };
    reply::ok(dev.once(&ctx, "dev.fault", &request, inject).await)
}

#[derive(Serialize, ToSchema)]
struct DevMail {
    to: String,
    subject: String,
    text: String,
}

/// List the latest 500 mails, newest first. None of them was sent anywhere.
#[utoipa::path(get, path = "/v1/dev/mail", tag = TAG, responses((status = 200, body = Page<DevMail>)))]
async fn list_mail(Extension(dev): Extension<Arc<Dev>>, _operator: Operator) -> Response {
    let all = dev.lab.mailbox.all().into_iter();
    reply::whole(Ok(all
        .map(|mail| DevMail { to: mail.to, subject: mail.subject, text: mail.text })
        .collect()))
}

/// Make the stand-in for Stripe misbehave, or act as a payer or a bank. It answers once Berth has dealt with that.
#[utoipa::path(post, path = "/v1/dev/stripe", tag = TAG, request_body = StripeControl, responses((status = 204)))]
async fn control_stripe(
    Extension(dev): Extension<Arc<Dev>>,
    Operator(ctx): Operator,
    Input(request): Input<StripeControl>,
) -> Response {
    let control = async |_: &Ctx| {
        dev.lab.stripe.control(request.clone()).await?;
        dev.lab.settle().await.map(drop)
    };
    reply::done(dev.once(&ctx, "dev.stripe", &request, control).await)
}
