//! One invoice or credit note, for its org or for an operator.

use berth_types::Day;
use berth_wire::{
    billing::TaxTreatment,
    invoices::{ApproveInvoice, Invoice, InvoiceKind, InvoiceLine, InvoiceState, Statement},
};
use time::{Duration, OffsetDateTime};

use super::{customer::Customer, invoices::admin_path, party};
use crate::pages::prelude::*;

impl State for InvoiceState {
    fn tone(self) -> Tone {
        match self {
            Self::Paid => Tone::Good,
            Self::Open => Tone::Busy,
            Self::Overdue => Tone::Bad,
            Self::Draft => Tone::Warning,
            Self::CarriedForward => Tone::Plain,
        }
    }
}

pub fn title(invoice: &Invoice) -> String {
    invoice.number.clone().unwrap_or_else(|| "Draft".to_owned())
}

pub fn badge(invoice: &Invoice) -> AnyView {
    match invoice.kind {
        InvoiceKind::CreditNote => view! { <Badge text="Credit note" /> }.into_any(),
        _ if invoice.credited.is_positive() && invoice.credited == invoice.content.total => {
            view! { <Badge text="Credited" /> }.into_any()
        }
        _ => state(invoice.state),
    }
}

/// The lines and their sums. With the invoice's address, metered lines lead to what is under them.
pub fn lines(content: &Statement, here: Option<&str>, more_sums: impl FnOnce(Facts) -> Facts) -> AnyView {
    let (currency, lines) = (content.currency, Vec::from_iter(content.lines.iter().zip(1..)));
    let used = |line: &InvoiceLine| line.metered.clone().filter(|used| used.unit_seconds != 0);
    let table = Table::new("Lines", &lines)
        .column("Description", |(line, number)| match here.filter(|_| line.metered.is_some()) {
            Some(here) => link(format!("{here}/lines/{number}"), &line.description),
            None => line.description.clone().into_any(),
        })
        .wide()
        .number("Used", |(line, _)| {
            used(line).map(|used| format!("{} {}s", gpu_hours(used.unit_seconds), used.unit.label()))
        })
        .wide()
        .number("Price", |(line, _)| used(line).map(|used| price(used.unit_price, currency)))
        .number("Amount", |(line, _)| money(line.amount, currency));
    let sums = Facts::new().row("Subtotal", money(content.subtotal, currency));
    let sums = content.taxes.iter().fold(sums, |sums, tax| {
        sums.row(format!("{} {}%", tax.name, tax.percent), money(tax.amount, currency))
    });
    let sums = more_sums(sums.row("Total", strong(money(content.total, currency))));
    view! { {table.view()} <div class="sums">{sums.view()}</div> }.into_any()
}

fn last_day(content: &Statement) -> OffsetDateTime {
    (content.period_end - Duration::SECOND).max(content.period_start)
}

fn page(page: Page, invoice: &Invoice, list: &str) -> Page {
    let (content, here) = (&invoice.content, format!("{list}/{}", invoice.id));
    let shown = |amount: berth_types::Amount| (!amount.is_zero()).then(|| money(amount, content.currency));
    let is_payable = invoice.kind == InvoiceKind::Invoice && invoice.number.is_some();
    let lines = lines(content, Some(&here), |sums| {
        sums.maybe("Paid", shown(-invoice.paid))
            .maybe("Credited", shown(-invoice.credited))
            .maybe("Due", is_payable.then(|| strong(money(invoice.due, content.currency))))
    });
    let tax = match content.tax_treatment {
        TaxTreatment::Standard => None,
        TaxTreatment::ReverseCharge => Some("Reverse charge: the buyer accounts for the tax."),
        TaxTreatment::Exempt => Some("The buyer is exempt."),
    };
    let facts = Facts::new()
        .row("Period", format!("{} to {}", date(content.period_start), date(last_day(content))))
        .maybe("Issued", invoice.issued_at.map(date))
        .maybe("Due on", invoice.due_at.filter(|_| is_payable).map(date))
        .maybe("Corrects", invoice.corrects_id.map(|id| link(format!("{list}/{id}"), "The invoice")))
        .maybe("Purchase order", content.purchase_order.clone())
        .maybe("Tax", tax)
        .maybe(
            "Earlier invoices",
            shown(content.brought_forward).map(|amount| format!("{amount} was due when this was made")),
        )
        .maybe("Bank transfer", content.payment_instructions.clone())
        .row("From", party::show(&content.seller))
        .row("To", party::show(&content.buyer));
    let carried = (invoice.state == InvoiceState::CarriedForward).then(
        || view! { <Notice text="This is too little to charge. It is collected with the next invoice." /> },
    );
    page.badges(badge(invoice)).lede(format!("For {}.", month(content.period_start))).body(view! {
        {carried}
        <div class="split">
            <div class="column">{Card::new("Lines").note("Each is rounded once. Open one to see its resources.").body(lines)}</div>
            <div class="column">{Card::new("Details").body(facts.view())}</div>
        </div>
    })
}

fn downloads(here: &str) -> AnyView {
    view! {
        <LinkButton href=format!("{here}/pdf") label="PDF" icon=LuDownload />
        <LinkButton href=format!("{here}/csv") label="CSV" icon=LuDownload />
    }
    .into_any()
}

pub async fn own(tenant: Tenant) -> Reply {
    let invoice = tenant.services.billing.invoice(&tenant.ctx, &tenant.org, tenant.param("invoice")?).await?;
    let list = tenant.paths().invoices();
    let here = format!("{list}/{}", invoice.id);
    let page = || {
        let pay = invoice.due.is_positive().then(|| {
            let (action, fields) = (format!("{}/checkout", tenant.paths().home()), vec![("invoice", invoice.id.to_string())]);
            let unless = tenant.lacks(Permission::BillingManage);
            view! { <ActionButton action=action fields=fields label="Pay by card" icon=LuCreditCard look=Look::Primary unless=unless /> }
        });
        let days = [("from", invoice.content.period_start), ("through", last_day(&invoice.content))];
        let costs = paths::with_query(
            &tenant.paths().costs(),
            days.map(|(name, time)| (name, Some(Day::from(time).to_string()))),
        );
        let unless = tenant.lacks(Permission::UsageRead);
        let compare =
            view! { <LinkButton href=costs label="See what changed" icon=LuChartColumn unless=unless /> };
        let actions = view! { {compare} {downloads(&here)} <LinkButton href=format!("{here}/focus") label="FOCUS" icon=LuDownload /> {pay} };
        page(Page::new(title(&invoice)).under("Invoices", &list).actions(actions), &invoice, &list)
    };
    tenant.render(page).await
}

pub async fn any(operator: Operator) -> Reply {
    let customer = Customer::load(&operator, Permission::BillingRead).await?;
    let invoice =
        operator.services.billing.invoice(&operator.ctx, &customer.org, operator.param("invoice")?).await?;
    let (here, unless) = (admin_path(&invoice), operator.lacks(Permission::FinanceManage));
    let page = || {
        let change = match (invoice.kind, invoice.state) {
            (InvoiceKind::CreditNote, _) => None,
            (_, InvoiceState::Draft) => Some(view! {
                <LinkButton href=customer.path("new-charge") label="Add a line" icon=LuPlus unless=unless.clone() />
                <ActionButton
                    action=format!("{here}/approve")
                    label="Approve and send"
                    fields=vec![("total", invoice.content.total.to_string())]
                    look=Look::Primary
                    unless=unless
                />
            }.into_any()),
            _ => Some(view! { <LinkButton href=format!("{here}/credit") label="Credit note" icon=LuUndo2 unless=unless /> }.into_any()),
        };
        page(
            customer.page(title(&invoice)).actions((downloads(&here), change)),
            &invoice,
            &customer.path("invoices"),
        )
    };
    operator.render(page).await
}

pub async fn approve(operator: Operator) -> Reply {
    let (customer, id) =
        (Customer::load(&operator, Permission::FinanceManage).await?, operator.param("invoice")?);
    let request = read!(operator.form, ApproveInvoice { total })?;
    let approved =
        operator.services.billing.approve_invoice(&operator.writer()?, &customer.org, id, request).await;
    operator
        .report(approved, &customer.path(&format!("invoices/{id}")), "The invoice is final, and on its way.")
        .await
}
