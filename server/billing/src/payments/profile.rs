//! An org's saved card, and its automatic top-up.

use berth_kernel::{Ctx, Error, Event, Exempt, Permission, Result, Scope, Tx, WriteTx, outbox};
use berth_types::{Amount, Currency, OrgId, Ref};
use berth_wire::{
    billing::AccountKind,
    payments::{AutoTopUp, PaymentProfile, SavedCard},
};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::types::Json;

use super::{check_charge, largest_charge, processor::Fault, wake};
use crate::{Billing, accounts};

pub(super) struct Profile {
    currency: Currency,
    pub(super) method: Option<String>,
    card: Option<SavedCard>,
    pub(super) auto_top_up: Option<AutoTopUp>,
}

pub(super) async fn load(tx: &mut Tx) -> Result<Profile> {
    let row = sqlx::query!(
        r#"select currency as "currency: Currency", method, card as "card: Json<SavedCard>",
                  threshold as "threshold: Amount", top_up as "top_up: Amount"
           from orgs left join payment_profiles on org_id = id where id = $1"#,
        tx.org()?.uuid()
    )
    .fetch_one(tx.conn())
    .await?;
    let auto_top_up =
        row.threshold.zip(row.top_up).map(|(threshold, amount)| AutoTopUp { threshold, amount });
    Ok(Profile { currency: row.currency, method: row.method, card: row.card.map(|card| card.0), auto_top_up })
}

/// Whether the transaction's org has saved a card, which its bank accepted then.
pub async fn has_card(tx: &mut Tx) -> Result<bool> {
    Ok(load(tx).await?.method.is_some())
}

#[derive(Serialize, Deserialize)]
pub(super) struct CardForgotten {
    method: String,
}

impl outbox::Message for CardForgotten {
    const TOPIC: &'static str = "card.forgotten";
}

pub(super) async fn detach(billing: Billing, CardForgotten { method }: CardForgotten) -> Result<()> {
    let Some(processor) = &billing.processor else { return Ok(()) };
    match processor.forget_card(&method).await {
        Err(Fault::Unsure(cause)) => Err(Error::Unavailable(cause)),
        _ => Ok(()),
    }
}

/// Automatic top-up goes on with a new card, and ends with none. Answers whether there was one. Hold the account's lock.
pub(super) async fn set_card(tx: &mut WriteTx, new: Option<&(String, SavedCard)>) -> Result<bool> {
    let (old, method) = (load(tx).await?.method, new.map(|(method, _)| method));
    if old.as_ref() == method {
        return Ok(old.is_some());
    }
    if new.is_none() {
        set_auto_top_up(tx, None).await?;
    }
    sqlx::query!(
        "update payment_profiles set method = $2, card = $3 where org_id = $1",
        tx.org()?.uuid(),
        method,
        new.map(|(_, card)| json!(card)),
    )
    .execute(tx.conn())
    .await?;
    accounts::changed(tx).await?;
    let Some(method) = old else { return Ok(false) };
    outbox::publish(tx, &CardForgotten { method }).await.map(|()| true)
}

pub(super) async fn set_auto_top_up(tx: &mut WriteTx, rule: Option<AutoTopUp>) -> Result<()> {
    sqlx::query!(
        "update payment_profiles set threshold = $2, top_up = $3 where org_id = $1",
        tx.org()?.uuid(),
        rule.map(|rule| rule.threshold.decimal()),
        rule.map(|rule| rule.amount.decimal()),
    )
    .execute(tx.conn())
    .await?;
    wake(tx).await
}

impl Billing {
    async fn describe_profile(&self, tx: &mut Tx) -> Result<PaymentProfile> {
        let Profile { currency, card, auto_top_up, .. } = load(tx).await?;
        Ok(PaymentProfile {
            cards_accepted: self.takes_cards(),
            simulated: self.processor.as_ref().is_some_and(|processor| processor.is_simulated()),
            currency,
            smallest_charge: currency.smallest_charge(),
            largest_charge: largest_charge(currency),
            card,
            auto_top_up,
        })
    }

    pub async fn payment_profile(&self, ctx: &Ctx, org: &Ref<OrgId>) -> Result<PaymentProfile> {
        self.describe_profile(&mut self.store.read(ctx, Permission::BillingRead, Scope::Org(org)).await?)
            .await
    }

    /// It ends automatic top-up too.
    pub async fn remove_card(&self, ctx: &Ctx, org: &Ref<OrgId>) -> Result<()> {
        let (mut tx, account) = accounts::write(&self.store, ctx, Permission::BillingManage, org).await?;
        if !set_card(&mut tx, None).await? {
            return tx.commit(Exempt::NoChange, ()).await;
        }
        tx.commit(Event::new("card.remove", account.org_id, &account.org), ()).await
    }

    /// `None` turns it off.
    pub async fn set_auto_top_up(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        rule: Option<AutoTopUp>,
    ) -> Result<PaymentProfile> {
        let (mut tx, account) = accounts::write(&self.store, ctx, Permission::BillingManage, org).await?;
        let (before, currency) = (load(&mut tx).await?, account.currency);
        let checked = |AutoTopUp { threshold, amount }| {
            self.processor()?;
            if account.kind != AccountKind::Prepaid {
                return Err(Error::conflict(
                    "not_prepaid",
                    "Only a prepaid org tops up. A saved card pays this org's invoices when they fall due.",
                ));
            }
            if before.method.is_none() {
                return Err(Error::conflict("no_card", "Save a card first."));
            }
            let threshold = check_charge("threshold", threshold, currency)?;
            Ok(AutoTopUp { threshold, amount: check_charge("amount", amount, currency)? })
        };
        let rule = rule.map(checked).transpose()?;
        set_auto_top_up(&mut tx, rule).await?;
        let profile = self.describe_profile(&mut tx).await?;
        if rule == before.auto_top_up {
            return tx.commit(Exempt::NoChange, profile).await;
        }
        let detail = json!({ "auto_top_up": rule, "previous_auto_top_up": before.auto_top_up });
        tx.commit(Event::new("billing.auto_top_up", account.org_id, &account.org).detail(detail), profile)
            .await
    }
}
