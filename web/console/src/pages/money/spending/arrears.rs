//! The orgs that are behind with paying, for an operator.

use berth_wire::spending::{Arrears, Stage};

use crate::pages::prelude::*;

fn badges(org: &Arrears) -> AnyView {
    let marks = [
        (org.over_limit, Tone::Warning, "At its limit"),
        (org.suspended, Tone::Bad, "Suspended"),
        (org.closed, Tone::Plain, "Closed"),
    ];
    let marks = marks
        .into_iter()
        .filter(|mark| mark.0)
        .map(|(_, tone, text)| view! { <Badge tone=tone text=text /> });
    view! { <div class="inline">{(org.stage != Stage::Good).then(|| state(org.stage))} {marks.collect_view()}</div> }.into_any()
}

pub async fn show(operator: Operator) -> Reply {
    let arrears = operator.services.compute.arrears(&operator.ctx, &operator.sortable_paging()).await?;
    let page = || {
        let table = Sorted::page(&arrears).named(|one| &one.org).by("Org", |one| &one.org).by("Invoiced and unpaid", |one| (one.currency, one.owed)).by("Overdue since", |one| one.overdue_since).table("Arrears")
            .column("Org", |org| {
                let name = link(format!("{}/standing", paths::admin("orgs", &org.org)), org.org.as_str());
                two_lines(name, Some(sentence_case(org.kind.as_str())))
            })
            .column("Standing", badges)
            .number("Invoiced and unpaid", |org| money(org.owed, org.currency))
            .wide()
            .number("Overdue since", |org| or_dash(org.overdue_since.map(when)))
            .wide()
            .number("Next step", |org| or_dash(org.deadline.map(when)))
            .or(view! { <Empty icon=LuCircleCheck title="Nobody is in arrears" text="An org appears here when an invoice is overdue or its funds run out." /> });
        Page::new("Arrears")
            .lede("Berth stops a prepaid org by itself. Only a person stops an invoiced one.")
            .body(table)
    };
    operator.render(page).await
}
