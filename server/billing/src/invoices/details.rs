//! What lies under a line. It is read from the records as they are now, so under a line that has been adjusted,
//! and under its adjustment, stands the whole month.

use std::collections::BTreeMap;

use berth_kernel::{Ctx, Error, Paging, Permission, Result, Scope, Tx};
use berth_types::{Currency, InstanceId, InvoiceId, OrgId, Ref, ReservationId, VolumeId};
use berth_wire::{
    Page, PageQuery,
    catalog::{PriceUnit, Purchase},
    invoices::{LineInterval, LineKind, LineResource, MeteredLine},
    sla::Span,
};
use uuid::Uuid;

use super::find;
use crate::{
    Billing,
    load::{Rated, Selection, rate_each},
    rating::{Charge, Cost},
    sla::Watch,
};

struct Line {
    used: MeteredLine,
    span: Span,
    currency: Currency,
    is_credit: bool,
}

impl Line {
    fn has(&self, rated: &Rated, charge: &Charge) -> bool {
        let (used, interval) = (&self.used, &rated.interval);
        (&interval.product, interval.purchase, charge.unit, charge.unit_price)
            == (&used.product, used.purchase, used.unit, used.unit_price)
    }

    async fn rate(&self, tx: &mut Tx, resource: Option<Uuid>, mut each: impl FnMut(Rated)) -> Result<()> {
        let project = self.used.project_id.into();
        let selection = Selection {
            from: self.span.from,
            to: self.span.to,
            project: Some(&project),
            resources: resource.as_slice(),
        };
        rate_each(tx, self.currency, &selection, |rated| {
            each(rated);
            Ok(())
        })
        .await
    }
}

/// Keeps the first keys of a page, however many are offered.
fn keep_first<K: Ord, V>(found: &mut BTreeMap<K, V>, most: i64) {
    if found.len() as i64 > most {
        found.pop_last();
    }
}

/// The typed id of a resource whose usage is on the line, and the name of its type.
pub fn resource_under(line: &MeteredLine, id: Uuid) -> (String, &'static str) {
    match line.unit {
        PriceUnit::GibHour => (VolumeId::from(id).to_string(), "Volume"),
        _ if line.purchase == Purchase::Reserved => (ReservationId::from(id).to_string(), "Reservation"),
        PriceUnit::GpuHour | PriceUnit::InstanceHour => (InstanceId::from(id).to_string(), "Instance"),
    }
}

impl Billing {
    /// `None` for a line that is not metered. Lines count from 1.
    async fn line(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        invoice: InvoiceId,
        line: usize,
    ) -> Result<(Tx, Option<Line>)> {
        let mut tx = self.store.read(ctx, Permission::BillingRead, Scope::Org(org)).await?;
        let content = find(&mut tx, invoice).await?.content;
        let line = content.lines.into_iter().nth(line.wrapping_sub(1)).ok_or(Error::NotFound("line"))?;
        let span = Span { from: line.period_start, to: line.period_end };
        let is_credit = matches!(line.kind, LineKind::SlaCredit | LineKind::SlaAdjustment);
        Ok((tx, line.metered.map(|used| Line { used, span, currency: content.currency, is_credit })))
    }

    /// Oldest first. Under an SLA credit stand the instances that were down, or the reservations that fell short.
    pub async fn line_resources(
        &self,
        ctx: &Ctx,
        (org, invoice, line): &(Ref<OrgId>, InvoiceId, usize),
        page: &PageQuery,
    ) -> Result<Page<LineResource>> {
        let ((mut tx, line), paging) =
            (self.line(ctx, org, *invoice, *line).await?, Paging::<Uuid>::new(page)?);
        let Some(line) = line else { return Ok(Page { items: Vec::new(), next_cursor: None }) };
        let (mut watch, mut found) =
            (Watch::new(&mut tx, line.span, 0).await?, BTreeMap::<_, (String, Cost)>::new());
        line.rate(&mut tx, None, |rated| {
            watch.add(&rated);
            let id = rated.interval.resource_id;
            if Some(id) > paging.after && (!line.is_credit || watch.was_down(id)) {
                for charge in rated.charges.iter().filter(|charge| line.has(&rated, charge)) {
                    found
                        .entry(id)
                        .or_insert_with(|| (rated.interval.resource.clone(), Cost::default()))
                        .1 += charge.cost;
                    keep_first(&mut found, paging.fetch());
                }
            }
        })
        .await?;
        let Page { items, next_cursor } = paging.page(Vec::from_iter(found), |(id, _)| *id);
        let items = items.into_iter().map(|(id, (name, cost))| LineResource {
            id: resource_under(&line.used, id).0,
            name,
            unit_seconds: cost.unit_seconds,
            amount: cost.precise(),
            credit_percent: watch.credit_percent(id),
        });
        Ok(Page { items: items.collect(), next_cursor })
    }

    /// Oldest first.
    pub async fn line_intervals(
        &self,
        ctx: &Ctx,
        (org, invoice, line, resource): &(Ref<OrgId>, InvoiceId, usize, String),
        page: &PageQuery,
    ) -> Result<Page<LineInterval>> {
        let ((mut tx, line), paging) =
            (self.line(ctx, org, *invoice, *line).await?, Paging::<i64>::new(page)?);
        let id = resource.parse().map(InstanceId::uuid).or_else(|_| resource.parse().map(VolumeId::uuid));
        let id = id.or_else(|_| resource.parse().map(ReservationId::uuid)).ok();
        let (line, id) = line.zip(id).ok_or(Error::NotFound("resource"))?;
        let mut found = BTreeMap::new();
        line.rate(&mut tx, Some(id), |rated| {
            for same in rated.charges.chunk_by(|a, b| a.unit_price == b.unit_price) {
                let (from, to) = (same[0].from, same[same.len() - 1].to);
                if line.has(&rated, &same[0]) && Some(from.unix_timestamp()) > paging.after {
                    let amount = same.iter().map(|charge| charge.cost).sum::<Cost>().precise();
                    found.insert(from, LineInterval { from, to, quantity: rated.interval.quantity, amount });
                    keep_first(&mut found, paging.fetch());
                }
            }
        })
        .await?;
        Ok(paging.page(found.into_values().collect(), |interval| interval.from.unix_timestamp()))
    }
}
