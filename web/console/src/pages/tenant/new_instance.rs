//! The order form, with the price and the effect on quota of what is chosen.

use berth_wire::{
    catalog::{Listing, Location, Purchase},
    compute::{Instance, InstanceState, Quota},
    policy::Policy,
};

use super::{
    catalog,
    order_fields::{self, Menu, place_errors, request},
};
use crate::pages::{
    capacity::purchase::{self, Ways},
    prelude::*,
    shared::{listings, names::NAME_HINT, quotas},
};

/// Why the caller cannot order at all.
pub(super) fn obstacle(tenant: &Tenant) -> Option<String> {
    let no_project =
        || tenant.project.is_none().then(|| "An instance needs a project. Create one first.".to_owned());
    tenant.lacks(Permission::InstanceManage).or_else(no_project)
}

pub async fn show(mut tenant: Tenant) -> Reply {
    tenant.require(Permission::InstanceManage)?;
    let menu = Menu::load(&tenant).await?;
    if let Some(template) = tenant.form.get("template").ok().filter(|_| !tenant.form.posted) {
        let compute = &tenant.services.compute;
        let template = compute.template(&tenant.ctx, &tenant.org, &tenant.project_ref()?, &template).await?;
        menu.prefill(&mut tenant.form, &template.instance);
    }
    let (services, ctx, org) = (&tenant.services, &tenant.ctx, &tenant.org);
    let (project, here, Menu { on_sale, hidden, policy, .. }) =
        (tenant.project()?, tenant.project_paths()?, &menu);
    let limits = [
        ("Org", services.compute.quotas(ctx, org, None, WHOLE).await?.items),
        ("Project", services.compute.quotas(ctx, org, Some(&project.id.into()), WHOLE).await?.items),
    ];
    let ways = match menu.chosen(&tenant.form).or(on_sale.first()) {
        Some(listing) => Some(Ways::load(&tenant, listing).await?),
        None => None,
    };

    let page = || {
        let page = Page::new("Order an instance").under("Instances", here.instances());
        if on_sale.is_empty() {
            let text = match hidden {
                0 => "No offering has a price in this org's currency. Ask the operator.",
                _ => "The org's policy allows none of the offerings on sale. Ask an admin of the org.",
            };
            return page.body(view! { <Empty icon=LuLayoutGrid title="Nothing to order" text=text /> });
        }
        let quote = match menu.chosen(&tenant.form) {
            Some(chosen) => summary(&tenant, chosen, policy, &limits),
            None => {
                let text =
                    "That offering is not on sale, or the org's policy does not allow it. Choose another.";
                view! { <Notice tone=Tone::Warning text=text /> }.into_any()
            }
        };
        let summary = view! {
            <div id="summary" data-live="">{quote}</div>
            {tenant.same_request(&here.instances(), request(&tenant))}
        };
        let ruled_out =
            (*hidden > 0).then(|| format!(" The org's policy rules out {}.", count(*hidden, "offering")));
        let (hours, remedy, menu) = (policy.max_lifetime_hours, remedy(&tenant), menu.clone());
        let unless = tenant.lacks(Permission::InstanceRead);
        let page = page.actions(view! { <LinkButton href=here.templates() label="Use a template" icon=LuLayoutTemplate unless=unless /> });
        page.lede(format!("In the project {}.{}", project.name, ruled_out.unwrap_or_default())).body(view! {
            <PostForm
                submit="Place order"
                cancel=here.instances()
                remedy=remedy
                summary=summary.into_any()
            >
                {ways.as_ref().and_then(Ways::alternatives)}
                <div class="pair">
                    <Input name="name" label="Name" hint=NAME_HINT autofocus=true />
                    <Input name="display_name" label="Display name" optional=true />
                </div>
                {menu.main_fields()}
                {ways.as_ref().map(|ways| ways.fields(true))}
                {ends_at(None, hours)}
                {purchase::waiting_fields()}
                {menu.folded_fields()}
            </PostForm>
        })
    };
    tenant.render(page).await
}

pub async fn submit(mut tenant: Tenant) -> Reply {
    let compute = &tenant.services.compute;
    let instance = async {
        compute
            .create_instance(&tenant.writer()?, &tenant.org, &tenant.project_ref()?, request(&tenant)?)
            .await
    }
    .await
    .map_err(|error| place_errors(&tenant.form, error));
    let Some(instance) = tenant.accept(instance)? else { return show(tenant).await };
    placed(&tenant, &instance, &format!("Ordered {}.", instance.name)).await
}

/// Leads to the instance after an order or a start, and says what happens next.
pub(super) async fn placed(tenant: &Tenant, instance: &Instance, done: &str) -> Reply {
    let next = match instance.state {
        InstanceState::PendingApproval => "It waits for approval, and costs nothing until it runs.",
        InstanceState::Queued => "It is in the queue, and costs nothing until it runs.",
        _ if instance.purchase == Purchase::Reserved => "Its reservation pays for it.",
        _ => "Charging starts when it runs.",
    };
    let page = match tenant.lacks(Permission::InstanceRead) {
        None => tenant.project_paths()?.instance(&instance.name),
        Some(_) => tenant.paths().home(),
    };
    let response = tenant.done(&page, format!("{done} {next}")).await?;
    Ok(if tenant.wish.is_some() { crate::http::cookies::with_wish(response, None) } else { response })
}

/// The field for an end time. A start keeps the `earlier` one unless it is given another.
pub(crate) fn ends_at(earlier: Option<time::OffsetDateTime>, max_hours: Option<i32>) -> AnyView {
    let hint = match (earlier, max_hours) {
        (Some(time), _) => format!("Without a time, it still stops at {}.", exact_time(time)),
        (None, Some(hours)) => {
            format!("The org's policy stops it after {} at the latest.", count(hours, "hour"))
        }
        (None, None) => "Without a time, it runs and is charged until you stop it.".to_owned(),
    };
    view! { <Input name="ends_at" label="Stop at" kind="datetime-local" optional=true hint=hint /> }
        .into_any()
}

pub(crate) fn remedy(tenant: &Tenant) -> Option<(String, &'static str)> {
    remedy_for(&tenant.form.refusal.as_ref()?.code, tenant)
}

/// A link to where a refusal with this code can be understood or mended.
pub(super) fn remedy_for(code: &str, tenant: &Tenant) -> Option<(String, &'static str)> {
    match code {
        "quota_exceeded" => Some((tenant.paths().quotas(), "See the quotas")),
        "policy_denied" => Some((tenant.paths().policy(), "See the policy")),
        "no_capacity" => Some((tenant.paths().catalog(), "See what is free")),
        "no_reservation" | "reservation_not_started" | "reservation_full" => {
            Some((tenant.paths().reservations(), "See the reservations"))
        }
        "org_closing" => Some((tenant.paths().settings(), "See the settings")),
        "insufficient_funds" if tenant.holds(Permission::BillingManage) => {
            Some((tenant.paths().top_up(), "Top up"))
        }
        _ if !tenant.holds(Permission::BillingRead) => None,
        "budget_exceeded" => Some((tenant.paths().budgets(), "See the budgets")),
        "card_required" => Some((tenant.paths().payments(), "See the payments")),
        "payment_overdue" => Some((tenant.paths().invoices(), "See the invoices")),
        "insufficient_funds" | "credit_limit_exceeded" | "org_suspended" => {
            Some((tenant.paths().billing(), "See the account"))
        }
        _ => None,
    }
}

/// Says so if an order of the offering will wait.
pub(super) fn approval_notice(policy: &Policy, listing: &Listing, bought: Purchase) -> Option<AnyView> {
    let limit = policy
        .approval_above
        .filter(|_| catalog::needs_approval(policy, purchase::hourly(listing, bought)))?;
    let text = format!(
        "This order will wait for approval, as it costs more than {} an hour.",
        price(limit, listing.currency)
    );
    Some(view! { <Notice tone=Tone::Warning text=text /> }.into_any())
}

fn summary(tenant: &Tenant, listing: &Listing, policy: &Policy, limits: &[(&str, Vec<Quota>)]) -> AnyView {
    let (offering, bought) = (&listing.offering, purchase::chosen(&tenant.form));
    let within = |place: &&Location| match tenant.form.given("region") {
        Some(wanted) => place.region == wanted,
        None => catalog::allows_region(policy, &place.region),
    };
    let free =
        |place: &Location| if bought == Purchase::Spot { place.available_spot } else { place.available };
    let room = listing.locations.iter().filter(within).map(free).sum();
    let metered = bought != Purchase::Reserved;
    let hourly = listings::hourly(listing, bought).filter(|_| metered);
    let for_hours = |hours| hourly.map(|hourly| money(hourly.times(hours), listing.currency));
    let image = order_fields::image(&tenant.form).unwrap_or(&offering.default_image).to_owned();
    let facts = Facts::new()
        .maybe("A day", for_hours(24))
        .maybe("30 days", for_hours(720))
        .row("GPUs", listings::gpus(offering))
        .row("Host", listings::host(offering))
        .row("Disks", listings::disks(listing))
        .row("Isolation", listings::isolation(listing))
        .row("Root", listings::root(listing))
        .row("Image", view! { <span class="breaks">{image}</span> })
        .maybe("Room", metered.then(|| listings::availability(room)));
    let counts_it =
        |quota: &&Quota| metered && quota.limit.is_some() && quotas::taken(offering, &quota.resource) > 0;
    let meters = limits.iter().flat_map(|(whose, limits)| {
        limits.iter().filter(counts_it).map(move |quota| {
            let label = format!("{whose} quota: {}", quotas::title(&quota.resource));
            view! { <Meter label=label used=quota.used limit=quota.limit adding=quotas::taken(offering, &quota.resource) /> }
        })
    });
    Card::new(&offering.name).aside(view! { <Simulated when=listings::is_simulated(listing) /> }).body(
        view! {
            {purchase::headline(listing, bought)}
            {approval_notice(policy, listing, bought)}
            {listings::announcement(listing, bought)}
            {facts.view()}
            {meters.collect_view()}
        },
    )
}
