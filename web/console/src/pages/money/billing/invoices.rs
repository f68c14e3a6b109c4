//! Lists of invoices and credit notes.

use berth_kernel::Scope;
use berth_wire::invoices::{Invoice, InvoiceFilter, InvoiceKind, InvoiceState};

use super::invoice::{badge, title};
use crate::pages::prelude::*;

pub fn admin_path(invoice: &Invoice) -> String {
    format!("{}/invoices/{}", paths::admin("orgs", &invoice.org), invoice.id)
}

pub fn table(table: Table<'_, Invoice>, href: impl Fn(&Invoice) -> String, with_org: bool) -> AnyView {
    table
        .column("Number", |invoice| link(href(invoice), title(invoice)))
        .each(with_org.then_some(()), |table, ()| table.column("Org", |invoice| invoice.org.clone()))
        .wide()
        .column("Month", |invoice| month(invoice.content.period_start))
        .column("State", badge)
        .number("Total", |invoice| money(invoice.content.total, invoice.content.currency))
        .wide()
        .number("Due", |invoice| or_dash(invoice.due.is_positive().then(|| money(invoice.due, invoice.content.currency))))
        .or(view! { <Empty icon=LuFileText title="Nothing here yet" text="A month that had charges gets its invoice when it ends." /> })
}

fn filters(states: &[InvoiceState]) -> AnyView {
    let states = labelled(states);
    view! {
        <Filters>
            <PickFilter name="kind" label="Kind" choices=labelled(InvoiceKind::ALL) />
            <PickFilter name="state" label="State" any="Any state" choices=states />
        </Filters>
    }
    .into_any()
}

pub async fn own(tenant: Tenant) -> Reply {
    let filter = read!(tenant.form, InvoiceFilter { kind, state })?;
    let found = tenant
        .services
        .billing
        .invoices(&tenant.ctx, Scope::Org(&tenant.org), &filter, &tenant.sortable_paging())
        .await?;
    let list = tenant.paths().invoices();
    let page = || {
        let table = table(sorted(&found), |invoice| format!("{list}/{}", invoice.id), false);
        Page::new("Invoices")
            .lede("One for each calendar month, in UTC.")
            .body((filters(&InvoiceState::ALL[1..]), table))
    };
    tenant.render(page).await
}

pub async fn all(operator: Operator) -> Reply {
    let filter = read!(operator.form, InvoiceFilter { kind, state })?;
    let found = operator
        .services
        .billing
        .invoices(&operator.ctx, Scope::Installation, &filter, &operator.sortable_paging())
        .await?;
    let page = || {
        let table = table(sorted(&found), admin_path, true);
        Page::new("Invoices")
            .lede("Every org's, newest first. Drafts wait for your review.")
            .body((filters(InvoiceState::ALL), table))
    };
    operator.render(page).await
}

fn sorted(invoices: &berth_wire::Page<Invoice>) -> Table<'_, Invoice> {
    Sorted::page(invoices)
        .by("Org", |one| &one.org)
        .by("Month", |one| one.content.period_start)
        .by("Total", |one| (one.content.currency, one.content.total))
        .by("Due", |one| (one.content.currency, one.due))
        .table("Invoices")
}
