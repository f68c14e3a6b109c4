//! FOCUS's columns, and what each kind of charge puts in them. An empty cell is null.

use std::collections::HashMap;

use berth_billing::{invoices::resource_under, rating::Cost, reports::hours};
use berth_types::{Amount, month_start, next_month_start, rfc3339};
use berth_wire::{
    catalog::{PriceUnit, Purchase},
    invoices::{Invoice, InvoiceKind, InvoiceLine, LineKind, MeteredLine, TaxLine},
};
use serde_json::json;
use time::OffsetDateTime;
use uuid::Uuid;

use crate::costs::attribution::Owner;

#[rustfmt::skip]
pub(super) const COLUMNS: [&str; 46] = [
    "InvoiceId", "BillingAccountId", "BillingAccountName", "BillingCurrency", "BillingPeriodStart", "BillingPeriodEnd",
    "ChargePeriodStart", "ChargePeriodEnd", "ChargeCategory", "ChargeClass", "ChargeFrequency", "ChargeDescription",
    "BilledCost", "EffectiveCost", "ContractedCost", "ListCost", "ContractedUnitPrice", "ListUnitPrice",
    "PricingCategory", "PricingQuantity", "PricingUnit", "ConsumedQuantity", "ConsumedUnit",
    "SubAccountId", "SubAccountName", "ResourceId", "ResourceName", "ResourceType", "RegionId", "RegionName",
    "ServiceCategory", "ServiceSubcategory", "ServiceName", "SkuId", "SkuMeter", "SkuPriceId", "SkuPriceDetails",
    "ProviderName", "PublisherName", "InvoiceIssuerName", "Tags",
    // They add nothing, but FOCUS's validator wants them of whoever has list prices and measures usage.
    "PricingCurrency", "PricingCurrencyEffectiveCost", "PricingCurrencyContractedUnitPrice",
    "PricingCurrencyListUnitPrice", "CommitmentDiscountStatus",
];

/// One resource's usage on one day, at one price.
pub(super) struct Used<'a> {
    pub(super) resource: Uuid,
    pub(super) name: String,
    pub(super) owner: &'a Owner,
    pub(super) person: Option<&'a str>,
    pub(super) list_price: Amount,
    pub(super) from: OffsetDateTime,
    pub(super) to: OffsetDateTime,
    pub(super) cost: Cost,
}

pub(super) struct Row(HashMap<&'static str, String>);

impl Row {
    fn with(mut self, columns: &[&'static str], value: impl ToString) -> Self {
        self.0.extend(columns.iter().map(|&column| (column, value.to_string())));
        self
    }

    pub(super) fn cells(mut self) -> impl Iterator<Item = String> {
        COLUMNS.into_iter().map(move |column| self.0.remove(column).unwrap_or_default())
    }

    fn new(invoice: &Invoice, category: &str, description: &str, amount: Amount) -> Self {
        let content = &invoice.content;
        let seller = content.seller.legal_name.as_ref().map_or("", |name| name.as_str());
        // A credit note corrects a closed period from the one in which it is issued.
        let corrected_at = invoice.issued_at.filter(|_| invoice.kind == InvoiceKind::CreditNote);
        let month = month_start(corrected_at.unwrap_or(content.period_start));
        Self(HashMap::new())
            .with(&["InvoiceId"], invoice.number.as_deref().unwrap_or_default())
            .with(&["BillingAccountId"], invoice.org_id)
            .with(&["BillingAccountName"], &invoice.org)
            .with(&["BillingCurrency", "PricingCurrency"], content.currency)
            .with(&["BillingPeriodStart"], rfc3339(month))
            .with(&["BillingPeriodEnd"], rfc3339(next_month_start(month)))
            .with(&["ProviderName", "PublisherName", "InvoiceIssuerName"], seller)
            .with(&["ChargeCategory"], category)
            .with(&["ChargeClass"], corrected_at.map_or("", |_| "Correction"))
            .with(&["ChargeFrequency"], "One-Time")
            .with(&["ChargeDescription"], description)
            .with(
                &[
                    "BilledCost",
                    "EffectiveCost",
                    "PricingCurrencyEffectiveCost",
                    "ContractedCost",
                    "ListCost",
                ],
                amount.rounded(Amount::MAX_DECIMALS),
            )
            .during(content.period_start, content.period_end)
            .service("Other", "Other (Other)", "Account")
    }

    fn during(self, from: OffsetDateTime, to: OffsetDateTime) -> Self {
        self.with(&["ChargePeriodStart"], rfc3339(from)).with(&["ChargePeriodEnd"], rfc3339(to))
    }

    fn service(self, category: &str, subcategory: &str, name: &str) -> Self {
        self.with(&["ServiceCategory"], category)
            .with(&["ServiceSubcategory"], subcategory)
            .with(&["ServiceName"], name)
    }

    fn of_line(invoice: &Invoice, line: &InvoiceLine, category: &str, amount: Amount) -> Self {
        let row = Self::new(invoice, category, &line.description, amount)
            .during(line.period_start, line.period_end);
        let Some(used) = &line.metered else { return row };
        let row = match used.unit {
            PriceUnit::GibHour => row.service("Storage", "Block Storage", "Storage"),
            PriceUnit::GpuHour | PriceUnit::InstanceHour => row.service("Compute", "Containers", "Instances"),
        };
        row.with(&["SubAccountId"], used.project_id).with(&["SubAccountName"], &used.project)
    }

    fn counted(self, used: &MeteredLine, quantity: Amount) -> Self {
        let MeteredLine { product, purchase, unit, .. } = used;
        let (units, meter) = match unit {
            PriceUnit::GpuHour => ("GPU-Hours", "GPU time"),
            PriceUnit::InstanceHour => ("Hours", "Instance time"),
            PriceUnit::GibHour => ("GiB-Hours", "Storage"),
        };
        let pricing = match purchase {
            Purchase::OnDemand => "Standard",
            Purchase::Spot => "Dynamic",
            Purchase::Reserved => "Other",
        };
        self.with(&["ChargeFrequency"], "Usage-Based")
            .with(&["PricingCategory"], pricing)
            .with(&["PricingQuantity", "ConsumedQuantity"], quantity)
            .with(&["PricingUnit", "ConsumedUnit"], units)
            .with(&["SkuId"], format!("{product}/{unit}"))
            .with(&["SkuMeter"], meter)
            .with(&["SkuPriceId"], format!("{product}/{unit}/{purchase}"))
            .with(
                &["ContractedUnitPrice", "PricingCurrencyContractedUnitPrice"],
                used.unit_price.rounded(Amount::MAX_DECIMALS),
            )
    }

    pub(super) fn usage(invoice: &Invoice, line: &InvoiceLine, used: &Used<'_>) -> Self {
        let row = Self::of_line(invoice, line, "Usage", used.cost.precise()).during(used.from, used.to);
        let Some(metered) = &line.metered else { return row };
        let (id, kind) = resource_under(metered, used.resource);
        // FOCUS wants these costs to be exactly the price times the quantity that it is shown.
        let quantity = hours(used.cost.unit_seconds).rounded(9);
        let at = |price: Amount| Amount::from(price.decimal() * quantity.decimal()).rounded(15);
        let mut tags = json!(used.owner.labels);
        if let Some(person) = used.person {
            tags["berth/ordered-by"] = person.into();
        }
        let (region, region_name) = used.owner.region.clone().unwrap_or_default();
        row.counted(metered, quantity)
            .with(&["ContractedCost"], at(metered.unit_price))
            .with(
                &["ListUnitPrice", "PricingCurrencyListUnitPrice"],
                used.list_price.rounded(Amount::MAX_DECIMALS),
            )
            .with(&["ListCost"], at(used.list_price))
            .with(&["ResourceId"], id)
            .with(&["ResourceName"], &used.name)
            .with(&["ResourceType"], kind)
            .with(&["RegionId"], region)
            .with(&["RegionName"], region_name)
            .with(&["Tags"], tags)
    }

    pub(super) fn remainder(invoice: &Invoice, line: &InvoiceLine, why: &str, amount: Amount) -> Self {
        Self::of_line(invoice, line, "Adjustment", amount)
            .with(&["ChargeDescription"], format!("{why}: {}", line.description))
    }

    /// Any line but usage.
    pub(super) fn line(invoice: &Invoice, line: &InvoiceLine) -> Self {
        let row = |category| Self::of_line(invoice, line, category, line.amount);
        match (line.kind, &line.metered) {
            (LineKind::Adjustment, Some(used)) => row("Usage")
                .counted(used, hours(used.unit_seconds).rounded(9))
                .with(&["ChargeClass"], "Correction"),
            (LineKind::SlaAdjustment, _) => row("Credit").with(&["ChargeClass"], "Correction"),
            (LineKind::SlaCredit | LineKind::PromotionalCredit | LineKind::Correction, _) => row("Credit"),
            // As a `Purchase`, FOCUS's validator would demand an effective cost of zero.
            (
                LineKind::Prepayment
                | LineKind::CancellationFee
                | LineKind::Commitment
                | LineKind::Charge
                | LineKind::Usage
                | LineKind::Adjustment,
                _,
            ) => row("Adjustment"),
        }
    }

    pub(super) fn tax(invoice: &Invoice, tax: &TaxLine) -> Self {
        Self::new(invoice, "Tax", &format!("{} at {}%", tax.name, tax.percent), tax.amount)
    }
}
