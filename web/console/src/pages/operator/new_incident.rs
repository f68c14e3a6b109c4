//! Declaring an incident, or announcing maintenance.

use berth_types::StatedTime;
use berth_wire::incidents::{CreateIncident, IncidentKind};

use crate::pages::prelude::*;

const LIST: &str = "/admin/incidents";
pub(super) const PUBLIC: &str = "Public: anyone can read it on the status page. Name no tenant.";

fn request(visit: &Visit) -> Result<CreateIncident> {
    read!(
        visit.form,
        CreateIncident { kind, title, message, regions, pools, nodes, starts_at, ends_at, break_promises }
    )
}

pub async fn show(operator: Operator) -> Reply {
    operator.require(Permission::FleetManage)?;
    let (catalog, ctx) = (&operator.services.catalog, &operator.ctx);
    let regions = choices(catalog.regions(ctx, WHOLE).await?.items.iter().map(|region| &region.name));
    let pools = catalog.pools(ctx, WHOLE).await?.items;
    let pools = pools.iter().map(|pool| Choice::new(&pool.name, &pool.name).note(&pool.region)).collect();
    let page = || {
        let summary = (notice_given(&operator), operator.same_request(LIST, request(&operator))).into_any();
        let kinds = IncidentKind::ALL.iter().copied().map(choice).collect();
        Page::new("Declare an incident or maintenance")
            .under("Incidents", LIST)
            .lede("It covers the nodes that you choose now. The orgs on them get a mail.")
            .body(view! {
                <PostForm submit="Publish" cancel=LIST summary=summary>
                    {go_ahead()}
                    <Radios name="kind" label="Kind" choices=kinds />
                    <Input name="title" label="Title" hint=PUBLIC />
                    <Input name="message" label="Message" hint=PUBLIC />
                    {times()}
                    <div class="pair">
                        <Checkboxes name="regions" label="Whole regions" choices=regions />
                        <Checkboxes name="pools" label="Whole pools" choices=pools />
                    </div>
                    <Input name="nodes" label="Single nodes" optional=true hint="Their names, with commas between." />
                </PostForm>
            })
    };
    operator.render(page).await
}

fn choice(kind: IncidentKind) -> Choice {
    Choice::new(kind, kind.label()).note(match kind {
        IncidentKind::Storage | IncidentKind::Fabric => "Counts as downtime for the instances on its nodes.",
        IncidentKind::Other => "Only informs.",
        IncidentKind::Maintenance => "Drains its nodes when it starts, and holds them until it ends.",
    })
}

/// Offered only once a refusal has named the reservations that would fall short.
pub(super) fn go_ahead() -> Option<AnyView> {
    let form = &scene().form;
    let warned = form.refusal.as_ref().is_some_and(|problem| problem.code == "breaks_promise");
    let note = "What cannot be delivered is not charged. Unless this is announced in time, it also earns SLA credit.";
    (warned || form.given("break_promises").is_some()).then(|| {
        view! { <Tick name="break_promises" label="Go ahead, and leave reservations short" note=note /> }
            .into_any()
    })
}

fn times() -> AnyView {
    view! {
        <div class="pair">
            <Input name="starts_at" label="Starts" kind="datetime-local" optional=true hint="Without a time, now." />
            <Input name="ends_at" label="Ends" kind="datetime-local" optional=true hint="Maintenance needs one." />
        </div>
    }
    .into_any()
}

/// Whether the maintenance in the form would be announced in time.
fn notice_given(visit: &Visit) -> AnyView {
    let (now, needed) = (visit.now(), visit.services.compute.settings().maintenance_notice);
    let rule = format!(
        "Maintenance needs {} of notice not to count against the SLA.",
        count(needed.as_secs() / 3600, "hour")
    );
    let start = visit.form.field::<StatedTime>("starts_at").map_or(now, |start| start.instant());
    let (tone, text) = match visit.form.field("kind") {
        Ok(IncidentKind::Maintenance) if start >= now + needed => {
            (Tone::Good, format!("This is announced in time. {rule}"))
        }
        Ok(IncidentKind::Maintenance) => (Tone::Warning, format!("This is not announced in time. {rule}")),
        _ => (Tone::Plain, rule),
    };
    view! { <div id="notice-given" data-live=""><Notice tone=tone text=text /></div> }.into_any()
}

pub async fn submit(mut operator: Operator) -> Reply {
    operator.require(Permission::FleetManage)?;
    let declared =
        async { operator.services.compute.create_incident(&operator.writer()?, request(&operator)?).await }
            .await;
    let Some(declared) = operator.accept(declared)? else { return show(operator).await };
    let message = format!("Published. Berth is telling {}.", count(declared.orgs.len(), "org"));
    operator.done(&paths::admin("incidents", declared.incident.id), message).await
}
