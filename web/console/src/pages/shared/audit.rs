//! An audit log: an org's, or the installation's.

use berth_kernel::Scope;
use berth_wire::audit::{ActorKind, AuditEvent, AuditFilter, Direction, ExportFormat, ExportQuery, Outcome};

use crate::pages::prelude::*;

pub struct Log {
    /// `None` if a filter was refused.
    events: Option<berth_wire::Page<AuditEvent>>,
    public_key: String,
}

fn filter(visit: &Visit) -> Result<AuditFilter> {
    read!(visit.form, AuditFilter { action, target, actor, credential, request, outcome, from, to, order })
}

/// Newest first, unless the URL says otherwise.
pub async fn load(visit: &mut Visit, scope: Scope<'_>) -> Result<Log> {
    let events = async {
        let mut filter = filter(visit)?;
        filter.order.get_or_insert(Direction::Desc);
        visit.services.audit.events(&visit.ctx, scope, &filter, &visit.paging()).await
    }
    .await;
    Ok(Log { events: visit.attempt(events)?, public_key: visit.services.audit.key().await?.public_key })
}

pub async fn export(visit: &Visit, scope: Scope<'_>) -> Reply {
    let query = ExportQuery { format: visit.form.get("format")?, after: None };
    let services = &visit.services;
    visit.download(services.audit.export(&visit.ctx, &services.iam, scope, filter(visit)?, query).await?)
}

pub fn page(log: &Log, lede: &str) -> Page {
    let orders = vec![Choice::new("", "Newest first"), Choice::new(Direction::Asc, "Oldest first")];
    let exports = log.events.as_ref().map(|_| {
        (
            export_link(ExportFormat::Csv, "Export CSV"),
            export_link(ExportFormat::JsonLines, "Export JSON Lines"),
        )
    });
    Page::new("Audit log").lede(lede).actions(exports).body(view! {
        <Filters>
            <SearchFilter name="action" label="Action" />
            <SearchFilter name="target" label="Target" />
            <SearchFilter name="actor" label="Actor" />
            <SearchFilter name="credential" label="Credential id" />
            <SearchFilter name="request" label="Request id" />
            <PickFilter name="outcome" label="Outcome" any="Any outcome" choices=labelled(Outcome::ALL) />
            <TimeFilter name="from" label="From" />
            <TimeFilter name="to" label="Before" />
            <PickFilter name="order" label="Order" choices=orders />
        </Filters>
        <FilterErrors />
        {log.events.as_ref().map(table)}
        {verification(&log.public_key)}
    })
}

/// It keeps the page's filters.
fn export_link(format: ExportFormat, words: &'static str) -> AnyView {
    let scene = scene();
    let href = scene.href_with("format", Some(format.as_str())).replacen('?', "/export?", 1);
    view! { <a class="button" href=href download=""><Icon icon=LuDownload /> {words}</a> }.into_any()
}

fn table(events: &berth_wire::Page<AuditEvent>) -> AnyView {
    let none =
        "An action matches by its start, such as instance. A target or an actor needs its whole name or id.";
    Table::paged("Audit events", events)
        .keyed(|event| event.id)
        .wide()
        .number("No.", |event| view! { <span class="faint">{grouped(event.sequence)}</span> })
        .column("Action", details)
        .column("Target", |event| {
            let name = event.target_name.clone().unwrap_or_else(|| event.target_id.clone());
            view! { <div class="breaks">{link(scene().href_with("target", Some(&event.target_id)), name)}</div> }
        })
        .wide()
        .column("Actor", |event| two_lines(actor(event.actor_kind, event.actor_name.as_deref()), event.ip.clone()))
        .wide()
        .number("When", |event| when(event.occurred_at))
        .or(view! { <Empty icon=LuScrollText title="No events match" text=none /> })
}

fn verification(public_key: &str) -> AnyView {
    let command = format!("berth-server verify-audit FILE --public-key {public_key}");
    Card::new("Check an export offline")
        .note("Export JSON Lines with no filter. The command names the first altered or missing event. Keep a copy of the key elsewhere.")
        .body(view! {
            <Code text=command what="command" />
            {Facts::new().row("Public key", copyable(public_key, "public key")).view()}
        })
}

pub fn actor(kind: ActorKind, name: Option<&str>) -> String {
    match (kind, name) {
        (ActorKind::User, Some(name)) => name.to_owned(),
        (ActorKind::System, Some(part)) => format!("System ({part})"),
        (_, Some(name)) => format!("{name} ({})", kind.label().to_lowercase()),
        (_, None) => kind.label().to_owned(),
    }
}

fn details(event: &AuditEvent) -> AnyView {
    let only = |filter, id: String| view! { <a href=scene().href_with(filter, Some(&id))>{mono(&id)}</a> };
    let refused =
        (event.outcome == Outcome::Refused).then(|| view! { <Badge tone=Tone::Bad text="Refused" /> });
    let fields = event.detail.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    let facts = fields
        .fold(Facts::new(), |facts, (name, value)| {
            facts.row(sentence_case(name), value.as_str().map_or_else(|| value.to_string(), str::to_owned))
        })
        .row("Time", exact_time(event.occurred_at))
        .row("Actor", actor(event.actor_kind, event.actor_name.as_deref()))
        .row("Outcome", event.outcome.label())
        .maybe("Credential", event.credential_id.map(|id| only("credential", id.to_string())))
        .maybe("Address", event.ip.as_ref().map(mono))
        .row("Target", mono(&event.target_id))
        .maybe("Request", event.request_id.clone().map(|id| only("request", id)))
        .row("Hash", mono(&event.hash));
    view! {
        <details class="disclosure">
            <summary><span class="inline">{mono(&event.action)} {refused}</span></summary>
            {facts.view()}
        </details>
    }
    .into_any()
}
