//! An invoice in FOCUS 1.2, streamed a few resources at a time.
//!
//! Usage rows come from the records as they are now. After them, each usage line gets a row for whatever its rows
//! differ from it by, so `BilledCost` sums to the invoice even if the records have changed since.

mod rows;

use std::collections::{BTreeMap, HashMap, VecDeque};

use berth_billing::{
    invoices,
    load::{self, Rated, Selection, rate_each},
    rating::Cost,
    reports::file_stem,
};
use berth_kernel::{Ctx, Export, Permission, Result, Scope, Tx, audit::Renew, csv_rows};
use berth_types::{Amount, InvoiceId, OrgId, ProjectId, Ref};
use berth_wire::{
    catalog::{PriceUnit, Purchase},
    invoices::{Invoice, LineKind},
    sla::Span,
};
use futures::stream;
use rows::{COLUMNS, Row, Used};
use time::Duration;
use uuid::Uuid;

use super::attribution::{Owner, owners};
use crate::Compute;

/// Finding resources reads the org's whole month, so many are found at once.
const FOUND_AT_ONCE: usize = 20_000;
/// Each has up to a row for every day.
const WRITTEN_AT_ONCE: usize = 200;

type LineKey = (ProjectId, String, Purchase, PriceUnit, Amount);

/// What the rows of one usage line have come to so far.
#[derive(Clone, Copy, Default)]
struct Written {
    amount: Amount,
    unit_seconds: i64,
}

struct Progress {
    compute: Compute,
    ctx: Ctx,
    invoice: Invoice,
    /// The place of each usage line.
    places: HashMap<LineKey, usize>,
    written: Vec<Written>,
    /// Resources whose rows are yet to come.
    found: VecDeque<Uuid>,
    last_written: Option<Uuid>,
    is_over: bool,
}

impl Compute {
    pub async fn invoice_focus(&self, ctx: &Ctx, org: &Ref<OrgId>, id: InvoiceId) -> Result<Export> {
        let mut tx = self.store.read(ctx, Permission::BillingRead, Scope::Org(org)).await?;
        let mut invoice = invoices::find(&mut tx, id).await?;
        drop(tx);
        // FOCUS wants a provider on every row.
        if invoice.content.seller.legal_name.is_none() {
            invoice.content.seller.legal_name = self.iam.fresh_branding().await?.brand.name.parse().ok();
        }
        let usage = invoice.content.lines.iter().enumerate().filter(|(_, line)| line.kind == LineKind::Usage);
        let places = usage.filter_map(|(place, line)| {
            let used = line.metered.as_ref()?;
            Some(((used.project_id, used.product.clone(), used.purchase, used.unit, used.unit_price), place))
        });
        let (places, name) = (places.collect(), format!("{}-focus", file_stem(&invoice)));
        let progress = Progress {
            compute: self.clone(),
            ctx: ctx.clone(),
            written: vec![Written::default(); invoice.content.lines.len()],
            invoice,
            places,
            found: VecDeque::new(),
            last_written: None,
            is_over: false,
        };
        Ok(Export::csv(&name, &COLUMNS.join(","), stream::try_unfold(progress, Progress::next)))
    }
}

impl Progress {
    async fn next(mut self) -> Result<Option<(Vec<u8>, Self)>> {
        if self.is_over {
            return Ok(None);
        }
        let (ctx, org) = (self.compute.iam.renew(&self.ctx).await?, self.invoice.org_id.into());
        let mut tx = self.compute.store.read(&ctx, Permission::BillingRead, Scope::Org(&org)).await?;
        let span = Span { from: self.invoice.content.period_start, to: self.invoice.content.period_end };
        if self.found.is_empty() && !self.places.is_empty() {
            self.found = load::resources(&mut tx, span, self.last_written, FOUND_AT_ONCE).await?.into();
        }
        let resources = Vec::from_iter(self.found.drain(..WRITTEN_AT_ONCE.min(self.found.len())));
        (self.last_written, self.is_over) = (resources.last().copied(), resources.is_empty());
        let selection = Selection { resources: &resources, ..Selection::all(span.from, span.to) };
        let chunk = if self.is_over { self.rest()? } else { self.usage(tx, &selection).await? };
        Ok(Some((chunk, self)))
    }

    async fn usage(&mut self, mut tx: Tx, selection: &Selection<'_>) -> Result<Vec<u8>> {
        let (owners, nobody, mut rows) =
            (owners(&mut tx, selection).await?, Owner::default(), BTreeMap::new());
        let add = |Rated { interval: used, charges, .. }: Rated| {
            let owner = owners.get(&used.resource_id).unwrap_or(&nobody);
            for charge in charges {
                let key =
                    (used.project_id, used.product.clone(), used.purchase, charge.unit, charge.unit_price);
                // Usage that has no line was recorded late, and is on a later invoice.
                let Some(&place) = self.places.get(&key) else { continue };
                let (resource, list_price, person) =
                    (used.resource_id, charge.list_price, owner.person(charge.from));
                let row =
                    rows.entry((resource, charge.day, place, list_price, person)).or_insert_with(|| Used {
                        resource,
                        name: used.resource.clone(),
                        owner,
                        person,
                        list_price,
                        from: charge.day,
                        to: selection.to.min(charge.day + Duration::DAY),
                        cost: Cost::default(),
                    });
                row.cost += charge.cost;
            }
            Ok(())
        };
        rate_each(&mut tx, self.invoice.content.currency, selection, add).await?;
        drop(tx);
        csv_rows(rows.into_iter().map(|((_, _, place, ..), used)| {
            let written = &mut self.written[place];
            written.amount = written.amount + used.cost.precise();
            written.unit_seconds += used.cost.unit_seconds;
            Row::usage(&self.invoice, &self.invoice.content.lines[place], &used).cells()
        }))
    }

    fn rest(&self) -> Result<Vec<u8>> {
        let invoice = &self.invoice;
        let lines = invoice.content.lines.iter().zip(&self.written).filter_map(|(line, written)| {
            let Some(used) = line.metered.as_ref().filter(|_| line.kind == LineKind::Usage) else {
                return Some(Row::line(invoice, line));
            };
            let why = match used.unit_seconds == written.unit_seconds {
                true => "Rounding",
                false => "Records that changed after this invoice, which a later one adjusts for",
            };
            (line.amount != written.amount)
                .then(|| Row::remainder(invoice, line, why, line.amount - written.amount))
        });
        let taxes = invoice.content.taxes.iter().map(|tax| Row::tax(invoice, tax));
        csv_rows(lines.chain(taxes).map(Row::cells))
    }
}
