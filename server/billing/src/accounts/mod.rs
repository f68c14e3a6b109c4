//! An org's account, and the lock under which its money moves.

pub mod settings;

use berth_kernel::{
    Ctx, Error, Event, Paging, Permission, Result, Scope, Store, Tx, WriteTx, check_range, outbox,
    work::Queue,
};
use berth_types::{Amount, Currency, DisplayName, Name, OrgId, Ref};
use berth_wire::{
    Page, PageQuery,
    billing::{AccountKind, BillingAccount, Party, SetAccountTerms, SetBuyer, TaxTreatment},
};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::types::Json;
use uuid::Uuid;

use crate::{Billing, invoices::CLOSINGS};

/// Its subjects are orgs that may have something to pay.
pub(crate) const COLLECTIONS: Queue = Queue { name: "collections", concurrency: 4 };
const MAX_AMOUNT: i64 = 999_999_999_999;

/// What the org holds, owes, or spends by the hour may have changed.
#[derive(Serialize, Deserialize)]
pub struct AccountChanged {
    pub org: OrgId,
}

impl outbox::Message for AccountChanged {
    const TOPIC: &'static str = "account.changed";
}

macro_rules! select_accounts {
    ($rest:literal $(, $arg:expr)*) => {
        sqlx::query!(
            r#"select id, name as "name: Name", display_name, currency as "currency: Currency", kind as "kind: AccountKind",
                      buyer as "buyer: Json<Party>", purchase_order, terms_days, credit_limit as "credit_limit: Amount",
                      tax_treatment as "tax_treatment: TaxTreatment", hold_drafts, invoiced_until, a.version,
                      -book_sum(id, 'prepaid') as "balance!: Amount", -book_sum(id, 'promotional') as "promotional!: Amount",
                      book_sum(id, 'receivable') as "due!: Amount"
               from billing_accounts a join orgs on id = org_id "# + $rest $(, $arg)*
        )
        .map(|row| BillingAccount {
            org_id: row.id.into(),
            org: row.name,
            org_display_name: row.display_name,
            currency: row.currency,
            kind: row.kind,
            buyer: row.buyer.0,
            purchase_order: row.purchase_order,
            terms_days: row.terms_days,
            credit_limit: row.credit_limit,
            tax_treatment: row.tax_treatment,
            hold_drafts: row.hold_drafts,
            balance: row.balance.payable(row.currency),
            promotional: row.promotional.payable(row.currency),
            due: row.due.payable(row.currency),
            invoiced_until: row.invoiced_until,
            version: row.version,
        })
    };
}

/// That of the transaction's org.
pub async fn load(tx: &mut Tx) -> Result<BillingAccount> {
    Ok(select_accounts!("where id = $1", tx.org()?.uuid()).fetch_one(tx.conn()).await?)
}

/// Not the org's own lock, so that orders go on while a month closes. Take this one first if you need both.
pub async fn lock(tx: &mut WriteTx) -> Result<BillingAccount> {
    let key = Uuid::from_u128(tx.org()?.uuid().as_u128() ^ u128::from(u64::MAX));
    tx.lock(&[key]).await?;
    load(tx).await
}

/// A write with the account locked.
pub async fn write(
    store: &Store,
    ctx: &Ctx,
    permission: Permission,
    org: &Ref<OrgId>,
) -> Result<(WriteTx, BillingAccount)> {
    let mut tx = store.write(ctx, permission, Scope::Org(org)).await?;
    let account = lock(&mut tx).await?;
    Ok((tx, account))
}

pub async fn write_as_system(
    store: &Store,
    name: &'static str,
    org: OrgId,
) -> Result<(WriteTx, BillingAccount)> {
    write(store, &Ctx::system(name), Permission::Reconcile, &org.into()).await
}

/// Has collection and the limits on spending look at the account again. Hold its lock.
pub async fn changed(tx: &mut WriteTx) -> Result<()> {
    let org = tx.org()?;
    COLLECTIONS.wake(tx, org).await?;
    outbox::publish(tx, &AccountChanged { org }).await
}

/// For a change that a draft under review must show.
pub(crate) async fn terms_changed(tx: &mut WriteTx) -> Result<()> {
    let org = tx.org()?;
    CLOSINGS.wake(tx, org).await?;
    changed(tx).await
}

/// Refuses what is not a positive amount that can be paid, and answers it with the currency's decimal places.
pub fn check_amount(field: &str, amount: Amount, currency: Currency) -> Result<Amount> {
    let payable = amount.payable(currency);
    if payable != amount {
        return Err(Error::invalid(field, format!("{currency} has {} decimal places.", currency.decimals())));
    }
    if !amount.is_positive() || amount.decimal() > MAX_AMOUNT.into() {
        return Err(Error::invalid(field, format!("Use an amount above 0, and of at most {MAX_AMOUNT}.")));
    }
    Ok(payable)
}

/// Refuses what is not from 0 to 100.
pub fn check_percent(field: &str, percent: Amount) -> Result<()> {
    check_range(field, percent.decimal(), 0.into()..=100.into())
}

fn check_party(field: &str, party: &Party) -> Result<()> {
    if party.address.len() > 6 {
        return Err(Error::invalid(format!("{field}.address"), "Use at most 6 lines."));
    }
    Ok(())
}

impl Billing {
    pub async fn account(&self, ctx: &Ctx, org: &Ref<OrgId>) -> Result<BillingAccount> {
        load(&mut self.store.read(ctx, Permission::BillingRead, Scope::Org(org)).await?).await
    }

    /// Every org's, by name.
    pub async fn accounts(&self, ctx: &Ctx, page: &PageQuery) -> Result<Page<BillingAccount>> {
        let mut tx = self.store.read(ctx, Permission::BillingRead, Scope::Installation).await?;
        let paging = Paging::<Name>::new(page)?;
        let accounts =
            select_accounts!("where name > $1 order by name limit $2", paging.after_name(), paging.fetch());
        Ok(paging.page(accounts.fetch_all(tx.conn()).await?, |account| account.org.clone()))
    }

    pub async fn set_buyer(&self, ctx: &Ctx, org: &Ref<OrgId>, request: SetBuyer) -> Result<BillingAccount> {
        let (mut tx, before) = write(&self.store, ctx, Permission::BillingManage, org).await?;
        tx.check_version(before.version)?;
        let (buyer, was) = (&request.buyer, &before.buyer);
        check_party("buyer", buyer)?;
        if before.tax_treatment == TaxTreatment::ReverseCharge
            && (&buyer.tax_id, &buyer.country) != (&was.tax_id, &was.country)
        {
            let detail =
                "Reverse charge was granted for this tax id and country. Ask the operator to end it first.";
            return Err(Error::invalid("buyer.tax_id", detail));
        }
        if was.country.is_some() && buyer.country.is_none() {
            return Err(Error::invalid("buyer.country", "A country cannot be removed."));
        }
        let terms = settings::load(&mut tx).await?.terms;
        let percent = |account: &BillingAccount| {
            settings::tax_rates(&terms, account).iter().map(|rate| rate.percent).sum::<Amount>()
        };
        let (old, new) =
            (percent(&before), percent(&BillingAccount { buyer: buyer.clone(), ..before.clone() }));
        // Or cancelling would give back more tax than was paid.
        if new != old && crate::contracts::reserved::has_paid_ahead(&mut tx, before.invoiced_until).await? {
            let detail = "That would change the tax on a reservation that was paid up front. \
                          Change your country once it is over and invoiced.";
            return Err(Error::invalid("buyer.country", detail));
        }
        // Or it could be abroad for the one minute in which its month closes.
        if was.country.is_some() && new < old {
            return Err(Error::invalid(
                "buyer.country",
                "That would lower your tax. Ask the operator to change your country.",
            ));
        }
        sqlx::query!(
            "update billing_accounts set buyer = $2, purchase_order = $3, version = version + 1 where org_id = $1",
            before.org_id.uuid(),
            json!(buyer),
            request.purchase_order.as_ref().map(DisplayName::as_str),
        )
        .execute(tx.conn())
        .await?;
        terms_changed(&mut tx).await?;
        // The rest may be a person's, and an event's detail cannot be erased.
        let detail = json!({ "country": buyer.country, "previous_country": was.country, "purchase_order": request.purchase_order });
        let account = load(&mut tx).await?;
        tx.commit(Event::new("billing.details", account.org_id, &account.org).detail(detail), account).await
    }

    pub async fn set_account_terms(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        request: SetAccountTerms,
    ) -> Result<BillingAccount> {
        let (mut tx, before) = write(&self.store, ctx, Permission::FinanceManage, org).await?;
        tx.check_version(before.version)?;
        let (days, treatment) =
            (request.terms_days.unwrap_or(30), request.tax_treatment.unwrap_or(TaxTreatment::Standard));
        check_range("terms_days", days, 0..=365)?;
        let limit = request
            .credit_limit
            .map(|limit| check_amount("credit_limit", limit, before.currency))
            .transpose()?;
        if limit.is_some() && request.kind == AccountKind::Prepaid {
            return Err(Error::invalid("credit_limit", "Only an invoiced org has a credit limit."));
        }
        if treatment == TaxTreatment::ReverseCharge && before.buyer.tax_id.is_none() {
            return Err(Error::invalid(
                "tax_treatment",
                "Reverse charge needs the org's tax id. Ask it to enter one.",
            ));
        }
        sqlx::query!(
            "update billing_accounts
             set kind = $2, terms_days = $3, credit_limit = $4, tax_treatment = $5, hold_drafts = $6, buyer = $7, version = version + 1
             where org_id = $1",
            before.org_id.uuid(),
            request.kind.as_str(),
            days,
            limit.map(Amount::decimal),
            treatment.as_str(),
            request.hold_drafts,
            json!(Party { country: request.country.or(before.buyer.country.clone()), ..before.buyer.clone() }),
        )
        .execute(tx.conn())
        .await?;
        terms_changed(&mut tx).await?;
        let account = load(&mut tx).await?;
        let impersonal = |account: &BillingAccount| BillingAccount {
            buyer: Party { country: account.buyer.country.clone(), ..Party::default() },
            ..account.clone()
        };
        tx.commit(
            Event::new("billing.terms", account.org_id, &account.org)
                .changes(&impersonal(&before), &impersonal(&account)),
            account,
        )
        .await
    }
}
