//! What an org has spent and has left, and how fast that changes. The reconciler keeps one for each org that
//! has a limit, so that neither an order nor the sidebar has to rate the org's month.

use berth_billing::invoices;
use berth_kernel::{Result, Tx, WriteTx};
use berth_types::{Amount, ProjectId, next_month_start};
use berth_wire::{
    billing::{AccountKind, BillingAccount},
    invoices::LineKind,
};
use serde::{Deserialize, Serialize};
use serde_json::json;
use time::OffsetDateTime;

use super::{
    paces::{Pace, Paces, lasts, over},
    widened::Widened,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Outlook {
    pub(super) as_of: OffsetDateTime,
    /// The next time at which a price changes, a reservation starts or ends, a credit expires or a month ends.
    pub(super) holds_until: OffsetDateTime,
    /// The account that it was made from.
    basis: Basis,
    /// The balance and the credit limit, less what is due, has accrued or is reserved.
    cash: Amount,
    /// What is left of each promotional credit, and when it expires. Soonest first, as they are spent.
    credits: Vec<(Amount, OffsetDateTime)>,
    tax_percent: Amount,
    projects: Paces,
}

type Basis = ([Amount; 3], OffsetDateTime, i64);

fn basis(account: &BillingAccount) -> Basis {
    ([account.balance, account.promotional, account.due], account.invoiced_until, account.version)
}

/// Whether the org can run out of money.
pub(super) fn is_limited(account: &BillingAccount) -> bool {
    account.kind == AccountKind::Prepaid || account.credit_limit.is_some()
}

impl Outlook {
    /// The transaction must see all of the org's projects.
    pub(super) async fn fresh(tx: &mut Tx, account: &BillingAccount) -> Result<Self> {
        let (now, projects) = (tx.now(), Paces::fresh(tx, account).await?);
        let mut outlook = Self {
            as_of: now,
            holds_until: next_change(tx, account, now).await?,
            basis: basis(account),
            cash: Amount::default(),
            credits: Vec::new(),
            tax_percent: Amount::default(),
            projects,
        };
        if is_limited(account) {
            let accrued = invoices::accrued(tx, account).await?;
            outlook.tax_percent = accrued.tax_percent;
            outlook.cash = account.balance + account.credit_limit.unwrap_or_default()
                - account.due
                - accrued.statement.total
                - outlook.with_tax(accrued.reserved);
            outlook.credits = credits(tx, accrued.promotional_left, now).await?;
            // It shrinks as the month's availability recovers, so it cannot be spent before it is invoiced.
            let sla = accrued.statement.lines.iter().filter(|line| line.kind == LineKind::SlaCredit);
            outlook.spend(sla.map(|line| -line.amount).sum());
        }
        Ok(outlook)
    }

    pub(super) async fn fresh_in_tenants_write(tx: &mut Tx, account: &BillingAccount) -> Result<Self> {
        let widened = Widened::begin(tx).await?;
        let outlook = Self::fresh(tx, account).await?;
        widened.end(tx).await.map(|()| outlook)
    }

    /// As it was saved. One that another version of Berth wrote counts as none.
    pub(super) async fn saved(tx: &mut Tx) -> Result<Option<Self>> {
        let saved = sqlx::query_scalar!("select content from outlooks where org_id = $1", tx.org()?.uuid());
        Ok(saved.fetch_optional(tx.conn()).await?.and_then(|content| serde_json::from_value(content).ok()))
    }

    /// The saved one, brought forward to now, unless money has moved or a price has changed since.
    pub(super) async fn estimated(tx: &mut Tx, account: &BillingAccount) -> Result<Option<Self>> {
        let (saved, now) = (Self::saved(tx).await?, tx.now());
        Ok(saved
            .filter(|saved| saved.basis == basis(account) && now < saved.holds_until)
            .map(|saved| saved.at(now)))
    }

    pub(super) async fn save(&self, tx: &mut WriteTx) -> Result<()> {
        sqlx::query!(
            "insert into outlooks values ($1, $2) on conflict (org_id) do update set content = $2",
            tx.org()?.uuid(),
            json!(self)
        )
        .execute(tx.conn())
        .await?;
        Ok(())
    }

    fn spend(&mut self, mut used: Amount) {
        for (left, _) in &mut self.credits {
            let covered = used.min(*left);
            (*left, used) = (*left - covered, used - covered);
        }
        self.cash = self.cash - self.with_tax(used);
    }

    /// What has been paid in since this was made, and what was owed then.
    pub(super) fn paid_since(&self, account: &BillingAccount) -> Option<(Amount, Amount)> {
        let [balance, _, due] = self.basis.0;
        let paid = account.balance - account.due - (balance - due);
        paid.is_positive().then(|| (paid, due.max(-self.available())))
    }

    fn at(mut self, time: OffsetDateTime) -> Self {
        let span = time - self.as_of;
        self.spend(over(span, self.burn()));
        self.projects.0.values_mut().for_each(|pace| pace.spent = pace.spent + over(span, pace.hourly));
        Self { as_of: time, ..self }
    }

    /// One project's, or the org's.
    pub(super) fn pace(&self, project: Option<ProjectId>) -> Pace {
        self.projects.of(project)
    }

    /// How fast funds fall, by the hour. A reservation's whole price was set aside when it was bought.
    pub(super) fn burn(&self) -> Amount {
        let pace = self.pace(None);
        pace.hourly - pace.reserved
    }

    /// What it can pay without promotional credit.
    pub(super) fn cash(&self) -> Amount {
        self.cash
    }

    pub(super) fn with_tax(&self, amount: Amount) -> Amount {
        (amount + amount.percent(self.tax_percent)).rounded(Amount::MAX_DECIMALS)
    }

    fn promotional(&self) -> Amount {
        self.credits.iter().map(|credit| credit.0).sum()
    }

    pub(super) fn available(&self) -> Amount {
        self.cash + self.promotional()
    }

    /// What it can still use, with tax. Promotional credit goes further than cash, since it is taken before tax.
    pub(super) fn reach(&self) -> Amount {
        self.cash + self.with_tax(self.promotional())
    }

    /// Without the credit that expires before that time.
    pub(super) fn reach_at(&self, time: OffsetDateTime) -> Amount {
        self.cash
            + self
                .with_tax(self.credits.iter().filter(|credit| credit.1 >= time).map(|credit| credit.0).sum())
    }

    /// When [`Outlook::reach`] falls to `level`, at the present rate.
    pub(super) fn falls_to(&self, level: Amount) -> Option<OffsetDateTime> {
        let hourly = Some(self.with_tax(self.burn())).filter(|hourly| hourly.is_positive())?;
        let mut then = self.clone();
        loop {
            let time = lasts(then.reach() - level, hourly).map(|span| then.as_of + span);
            let expiry = then.credits.first().map(|credit| credit.1);
            let Some(expiry) = expiry.filter(|&expiry| time.is_none_or(|time| expiry < time)) else {
                return time;
            };
            then = then.at(expiry);
            then.credits.remove(0);
        }
    }
}

/// Shares out what is `left` of all promotional credit. It belongs to those that expire last.
async fn credits(
    tx: &mut Tx,
    mut left: Amount,
    now: OffsetDateTime,
) -> Result<Vec<(Amount, OffsetDateTime)>> {
    let unspent = sqlx::query!(
        r#"select credit_left(id) as "left!: Amount", expires_at from credits
           where org_id = $1 and expires_at > $2 order by expires_at desc"#,
        tx.org()?.uuid(),
        now
    );
    let mut credits = Vec::new();
    for credit in unspent.fetch_all(tx.conn()).await? {
        let share = credit.left.min(left);
        left = left - share;
        credits.extend(share.is_positive().then_some((share, credit.expires_at)));
    }
    credits.reverse();
    Ok(credits)
}

async fn next_change(tx: &mut Tx, account: &BillingAccount, now: OffsetDateTime) -> Result<OffsetDateTime> {
    let next = sqlx::query_scalar!(
        "select min(time) from (
             select effective_at from prices
             where currency = $2 and product_id in (select product_id from usage_intervals where org_id = $1 and ended_at is null)
             union all select unnest(array[starts_at, ends_at]) from deals where org_id = $1
             union all select unnest(array[p.starts_at, p.ends_at])
                       from reservations r join reserved_periods p on reservation_id = id where r.org_id = $1 and over_at > $3
             union all select starts_at from charges where org_id = $1
             union all select expires_at from credits where org_id = $1
         ) changes (time) where time > $3",
        account.org_id.uuid(),
        account.currency.as_str(),
        now,
    );
    let month_end = next_month_start(now);
    Ok(next.fetch_one(tx.conn()).await?.map_or(month_end, |next| next.min(month_end)))
}

#[cfg(test)]
mod tests {
    use time::Duration;

    use super::*;

    fn amount(text: &str) -> Amount {
        text.parse().unwrap()
    }

    #[test]
    fn promotional_credit_is_spent_first_and_bears_no_tax() {
        let start = OffsetDateTime::UNIX_EPOCH;
        let outlook = Outlook {
            as_of: start,
            holds_until: start + Duration::WEEK,
            basis: (Default::default(), start, 1),
            cash: amount("25"),
            credits: vec![(amount("10"), start + Duration::WEEK)],
            tax_percent: amount("25"),
            projects: Paces(
                [(
                    ProjectId::generate(),
                    Pace { spent: amount("1"), hourly: amount("2"), ..Pace::default() },
                )]
                .into(),
            ),
        };
        assert_eq!(outlook.falls_to(Amount::default()), Some(start + Duration::hours(15)));
        let expiring =
            Outlook { credits: vec![(amount("10"), start + Duration::hours(2))], ..outlook.clone() };
        assert_eq!(expiring.falls_to(Amount::default()), Some(start + Duration::hours(12)));
        let later = outlook.at(start + Duration::hours(7));
        assert_eq!((later.available(), later.pace(None).spent), (amount("20"), amount("15")));
        assert_eq!(later.falls_to(Amount::default()), Some(start + Duration::hours(15)));
    }
}
