//! Offerings as buyers see them.

use std::collections::{BTreeMap, BTreeSet};

use berth_types::Amount;
use berth_wire::catalog::{Isolation, Listing, Location, Offering, Price, PriceUnit, Purchase, RootShelter};

use crate::pages::prelude::*;

pub const WAYS_TO_BUY: &str = "The large price is on demand, by the second while an instance runs. Spot can be taken \
                               back, and reserved capacity is booked ahead and charged whether it is used or not.";

/// `8 × NVIDIA H100 80 GiB`. A slice has its own size, and not its GPU's.
pub fn gpus(offering: &Offering) -> String {
    let Offering { gpus, gpu_vendor, gpu_model, gpu_memory_gib, .. } = offering;
    let gpu = format!("{} {}", gpu_vendor.label(), gpu_name(gpu_model));
    let profile = offering.mig_profile.as_deref().and_then(|name| name.strip_suffix("gb")?.split_once("g."));
    match profile {
        _ if *gpus == 0 => "No GPU".to_owned(),
        Some((compute, memory)) => format!("{compute}/7 of an {gpu}, with {memory} GB"),
        None if offering.isolation == Isolation::TimeSlice => {
            format!("A share of the time of one {gpu}, with no memory of its own")
        }
        None => format!("{gpus} × {gpu} {gpu_memory_gib} GiB"),
    }
}

/// What an instance shares, and with whom.
pub fn shares(isolation: Isolation) -> &'static str {
    match isolation {
        Isolation::DedicatedNode => "No other org is on the host.",
        Isolation::WholeGpu => "The GPUs are the instance's alone. Other orgs may be on the host.",
        Isolation::Mig => {
            "The slice has its own memory and compute. Other orgs may be on the host, and in the GPU's other slices."
        }
        Isolation::TimeSlice => {
            "The org's own instances share the GPU, with neither memory nor faults isolated. It runs only on nodes set aside for the org."
        }
    }
}

pub fn isolation_choices() -> Vec<Choice> {
    Isolation::ALL.iter().map(|&one| Choice::new(one, one.label()).note(shares(one))).collect()
}

pub fn host(offering: &Offering) -> String {
    format!("{}, {} GiB memory", count(offering.cpus, "vCPU"), grouped(offering.memory_gib))
}

/// What else an instance is held to.
pub fn limits(offering: &Offering) -> String {
    format!(
        "{} shared memory, {} processes",
        gib(offering.shared_memory_gib),
        grouped(offering.max_processes)
    )
}

pub fn disks(listing: &Listing) -> AnyView {
    let Offering { scratch_gib, home_gib, .. } = listing.offering;
    let home = by_place(listing, |place| match place.home_disk {
        true => format!("{} home, kept at a stop", gib(home_gib)),
        false => "No home disk".to_owned(),
    });
    view! { {home} <div>{format!("{} scratch, lost at a stop", gib(scratch_gib))}</div> }.into_any()
}

/// Whether an instance can be root, and what makes that safe.
pub fn root(listing: &Listing) -> AnyView {
    by_place(listing, |place| root_at(place).to_owned())
}

pub fn root_at(place: &Location) -> &'static str {
    match place.root {
        Some(RootShelter::DedicatedNode) => "Allowed, on a node of its own",
        Some(RootShelter::Sandbox) => "Allowed, in a sandbox",
        Some(RootShelter::UserNamespace) => "Allowed, in a user namespace",
        None => "Not allowed: user 1000 only",
    }
}

/// One line if the same holds wherever it is sold, and else each with its regions.
fn by_place(listing: &Listing, words: impl Fn(&Location) -> String) -> AnyView {
    let mut lines = BTreeMap::<_, BTreeSet<_>>::new();
    for place in &listing.locations {
        lines.entry(words(place)).or_default().insert(&place.region);
    }
    let differs = lines.len() > 1;
    let line = |(words, regions)| {
        let regions = joined(regions).filter(|_| differs).map(|regions| format!(" · {regions}"));
        view! { <div>{words} <span class="faint">{regions}</span></div> }
    };
    or_dash((!lines.is_empty()).then(|| lines.into_iter().map(line).collect_view()))
}

pub fn availability(available: i32) -> AnyView {
    let (tone, text) = if available > 0 {
        (Tone::Good, format!("{} available", grouped(available)))
    } else {
        (Tone::Plain, "None free".to_owned())
    };
    view! { <Badge tone=tone text=text /> }.into_any()
}

pub fn is_simulated(listing: &Listing) -> bool {
    listing.locations.iter().any(|location| location.simulated)
}

fn in_effect(listing: &Listing, purchase: Purchase) -> Option<&Price> {
    listing.prices.iter().find(|price| price.purchase == purchase)
}

/// What one instance costs for an hour.
pub fn hourly(listing: &Listing, purchase: Purchase) -> Option<Amount> {
    in_effect(listing, purchase).map(|price| price.amount.times(listing.offering.units()))
}

/// The figure that a buyer compares.
pub fn headline(listing: &Listing, purchase: Purchase) -> AnyView {
    match hourly(listing, purchase).zip(in_effect(listing, purchase)) {
        Some((hourly, each)) => {
            let each =
                (listing.offering.gpus > 1).then(|| format!(", {} a GPU", price(each.amount, each.currency)));
            let unit = format!(" an hour{}", each.unwrap_or_default());
            view! { <p class="figure">{price(hourly, listing.currency)} <small>{unit}</small></p> }.into_any()
        }
        None if listing.prices.is_empty() => view! { <p class="faint">{no_price(listing)}</p> }.into_any(),
        None => {
            let text = format!("It has no {} price.", purchase.as_str().replace('_', "-"));
            view! { <p class="faint">{text}</p> }.into_any()
        }
    }
}

pub fn no_price(listing: &Listing) -> String {
    format!("It has no price in {} yet.", listing.currency)
}

/// On demand.
pub fn unit_price(listing: &Listing) -> Option<String> {
    in_effect(listing, Purchase::OnDemand).map(|now| price(now.amount, now.currency))
}

/// The next change of price, which applies to running instances too. A reservation keeps its own.
pub fn next_price(listing: &Listing, purchase: Purchase) -> Option<String> {
    let next = listing
        .upcoming_prices
        .iter()
        .find(|price| price.purchase == purchase && purchase != Purchase::Reserved)?;
    let (amount, from) = (price(next.amount, next.currency), exact_time(next.effective_at.instant()));
    let kind = if purchase == Purchase::Spot { " as spot" } else { "" };
    Some(format!("{amount} {}{kind} from {from}.", per(next.unit)))
}

/// What follows a price: `a GPU-hour`.
pub fn per(unit: PriceUnit) -> String {
    format!("{} {}", if unit == PriceUnit::InstanceHour { "an" } else { "a" }, unit.label())
}

pub fn announcement(listing: &Listing, purchase: Purchase) -> AnyView {
    next_price(listing, purchase).map(|text| view! { <Notice text=text /> }).into_any()
}

pub fn cards(listings: &[Listing], action: impl Fn(&Listing) -> Option<AnyView>) -> AnyView {
    if listings.is_empty() {
        let text = "The operator has not put anything on sale yet. Look again later.";
        return view! { <Empty icon=LuLayoutGrid title="No offerings" text=text /> }.into_any();
    }
    let cards = listings.iter().map(|listing| card(listing, action(listing))).collect_view();
    view! { <div class="offerings">{cards}</div> }.into_any()
}

fn card(listing: &Listing, action: Option<AnyView>) -> AnyView {
    let Listing { offering, locations, .. } = listing;

    let region = |(name, room): (&str, i32)| {
        view! {
            <div>{name.to_owned()} <span class="faint">{format!(" · {} free", grouped(room))}</span></div>
        }
    };
    let spot_room =
        format!(" · {} free", grouped(locations.iter().map(|place| place.available_spot).sum::<i32>()));
    let cheaper = |purchase| {
        hourly(listing, purchase).map(|hourly| format!("{} an hour", price(hourly, listing.currency)))
    };
    let facts = Facts::new()
        .maybe(
            "Spot",
            cheaper(Purchase::Spot).map(|words| view! { {words} <span class="faint">{spot_room}</span> }),
        )
        .maybe("Reserved", cheaper(Purchase::Reserved))
        .row("GPUs", gpus(offering))
        .row("Host", two_lines(host(offering), Some(limits(offering))))
        .row("Disks", disks(listing))
        .or_dash("Fabric", fabrics(listing))
        .row("Isolation", isolation(listing))
        .row("Root", root(listing))
        .row("Regions", by_region(listing).into_iter().map(region).collect_view());
    Card::new(&offering.name)
        .note(&offering.display_name)
        .aside(view! { <Simulated when=is_simulated(listing) /> })
        .body(view! {
            {headline(listing, Purchase::OnDemand)}
            {facts.view()}
            {announcement(listing, Purchase::OnDemand)}
            {announcement(listing, Purchase::Spot)}
            <footer>{availability(listing.available)} {action}</footer>
        })
}

/// Those of all the places where it is sold.
pub fn fabrics(listing: &Listing) -> Option<String> {
    distinct(listing.locations.iter().filter_map(|location| location.fabric.as_deref()))
}

/// Each region, with how many instances fit there.
pub fn by_region(listing: &Listing) -> Vec<(&str, i32)> {
    let regions: BTreeSet<_> = listing.locations.iter().map(|location| location.region.as_str()).collect();
    let room = |region| listing.locations.iter().filter(|l| l.region == region).map(|l| l.available).sum();
    regions.into_iter().map(|region| (region, room(region))).collect()
}

/// With what separates it from other orgs, which a buyer must be told.
pub fn isolation(listing: &Listing) -> AnyView {
    let isolation = listing.offering.isolation;
    let sharing = distinct(listing.locations.iter().map(|location| location.sharing.label()));
    let sharing =
        sharing.filter(|_| isolation.shares_host_with_other_orgs()).map(|words| format!(" {words}."));
    let (kind, shares) = match listing.offering.gpus {
        0 => ("Beside other instances", "Other orgs may be on the host."),
        _ => (isolation.label(), shares(isolation)),
    };
    two_lines(kind, Some(format!("{shares}{}", sharing.unwrap_or_default())))
}

fn distinct<'a>(words: impl Iterator<Item = &'a str>) -> Option<String> {
    joined(words.collect::<BTreeSet<_>>())
}
