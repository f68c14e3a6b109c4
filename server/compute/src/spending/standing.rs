//! An org's standing: reading it, an operator's suspension, and the list of orgs in arrears.

use berth_billing::accounts;
use berth_iam::orgs;
use berth_kernel::{Ctx, Error, Event, Paging, Permission, Result, Scope, Tx, WriteTx};
use berth_types::{Amount, Currency, Name, OrgId, Ref};
use berth_wire::{
    Page, PageQuery,
    billing::{AccountKind, BillingAccount},
    spending::{AccountStanding, Arrears, Budget, Spending, Stage, StateReason, Suspension},
};
use serde_json::json;
use time::OffsetDateTime;

use super::{
    SPENDING, budgets, closing, gate,
    ladder::Rung,
    letters,
    ordered::Ordered,
    outlook::{Outlook, is_limited},
    paces::{Pace, Paces},
};
use crate::Compute;

/// It is written only under the account's lock.
#[derive(Clone, PartialEq)]
pub(super) struct Row {
    pub(super) stage: Stage,
    pub(super) deadline: Option<OffsetDateTime>,
    pub(super) warned_at: Option<OffsetDateTime>,
    pub(super) over_limit: bool,
    suspended_at: Option<OffsetDateTime>,
    pub(super) suspended_for: Option<String>,
}

impl Row {
    pub(super) async fn load(tx: &mut Tx) -> Result<Self> {
        let row = sqlx::query_as!(
            Self,
            r#"select coalesce(stage, 'good') as "stage!: _", deadline, warned_at, over_limit is true as "over_limit!",
                      suspended_at, suspended_for
               from orgs left join standings on org_id = id where id = $1"#,
            tx.org()?.uuid()
        );
        Ok(row.fetch_one(tx.conn()).await?)
    }

    pub(super) async fn save(&self, tx: &mut WriteTx) -> Result<()> {
        sqlx::query!(
            "insert into standings (org_id, stage, deadline, warned_at, over_limit, suspended_at, suspended_for)
             values ($1, $2, $3, $4, $5, $6, $7)
             on conflict (org_id) do update
             set stage = $2, deadline = $3, warned_at = $4, over_limit = $5, suspended_at = $6, suspended_for = $7",
            tx.org()?.uuid(),
            self.stage.as_str(),
            self.deadline,
            self.warned_at,
            self.over_limit,
            self.suspended_at,
            self.suspended_for,
        )
        .execute(tx.conn())
        .await?;
        Ok(())
    }

    pub(super) fn rung(&self) -> Rung {
        Rung { stage: self.stage, deadline: self.deadline }
    }
}

/// Without an outlook, it takes the saved one where that holds.
async fn standing(
    tx: &mut Tx,
    account: &BillingAccount,
    outlook: Option<Outlook>,
) -> Result<AccountStanding> {
    let outlook = match outlook {
        _ if !is_limited(account) => None,
        Some(outlook) => Some(outlook),
        None => match Outlook::estimated(tx, account).await? {
            None => Some(Outlook::fresh(tx, account).await?),
            estimated => estimated,
        },
    };
    let row = Row::load(tx).await?;
    Ok(AccountStanding {
        kind: account.kind,
        currency: account.currency,
        stage: row.stage,
        // An org that only a person acts against has just its next reminder ahead.
        deadline: row.deadline.filter(|_| is_limited(account)),
        available: outlook.as_ref().map(|outlook| outlook.available().payable(account.currency)),
        runs_out_at: outlook
            .filter(|outlook| outlook.reach().is_positive())
            .and_then(|outlook| outlook.falls_to(Amount::default())),
        needs_card: gate::needs_card(tx, account).await?,
        suspension: row
            .suspended_for
            .zip(row.suspended_at)
            .map(|(reason, since)| Suspension { reason, since }),
        closing: closing::find(tx).await?,
    })
}

async fn spending(
    tx: &mut Tx,
    account: &BillingAccount,
    pace: Pace,
    ordered: &Ordered,
    outlook: Option<Outlook>,
) -> Result<Spending> {
    let (currency, to_come) = (account.currency, ordered.rest_of_month(None));
    Ok(Spending {
        standing: standing(tx, account, outlook).await?,
        spent: pace.spent.payable(currency),
        hourly_rate: Amount::zero(currency) + pace.hourly,
        forecast: (pace.spent + to_come).payable(currency),
    })
}

impl Compute {
    /// A few lookups by key, so every page can show it. Its figures can be a cent or a moment off.
    pub async fn standing(&self, ctx: &Ctx, org: &Ref<OrgId>) -> Result<AccountStanding> {
        let mut tx = self.store.read(ctx, Permission::BillingRead, Scope::Org(org)).await?;
        let account = accounts::load(&mut tx).await?;
        standing(&mut tx, &account, None).await
    }

    /// It rates the org's month.
    pub async fn spending(&self, ctx: &Ctx, org: &Ref<OrgId>) -> Result<Spending> {
        let mut tx = self.store.read(ctx, Permission::BillingRead, Scope::Org(org)).await?;
        let account = accounts::load(&mut tx).await?;
        let outlook = Outlook::fresh(&mut tx, &account).await?;
        let ordered = Ordered::with_reservations(&mut tx, account.currency).await?;
        spending(&mut tx, &account, outlook.pace(None), &ordered, Some(outlook)).await
    }

    /// It and the budgets, from one rating. The funds are [`Compute::standing`]'s, which spares it the invoice that has accrued.
    pub async fn spending_at_a_glance(&self, ctx: &Ctx, org: &Ref<OrgId>) -> Result<(Spending, Vec<Budget>)> {
        let mut tx = self.store.read(ctx, Permission::BillingRead, Scope::Org(org)).await?;
        let account = accounts::load(&mut tx).await?;
        let paces = Paces::fresh(&mut tx, &account).await?;
        let ordered = Ordered::with_reservations(&mut tx, account.currency).await?;
        let budgets = budgets::all(&mut tx, account.currency, &paces, &ordered).await?;
        Ok((spending(&mut tx, &account, paces.of(None), &ordered, None).await?, budgets))
    }

    /// Stops the org's instances and refuses its orders until it is restored. Its data is kept.
    pub async fn suspend_org(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        request: StateReason,
    ) -> Result<AccountStanding> {
        self.set_suspended(ctx, org, true, request.reason.as_str()).await
    }

    pub async fn restore_org(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        request: StateReason,
    ) -> Result<AccountStanding> {
        self.set_suspended(ctx, org, false, request.reason.as_str()).await
    }

    async fn set_suspended(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        suspend: bool,
        reason: &str,
    ) -> Result<AccountStanding> {
        let (mut tx, account) = accounts::write(&self.store, ctx, Permission::FinanceManage, org).await?;
        let mut row = Row::load(&mut tx).await?;
        let obstacle = match (suspend, row.suspended_at) {
            _ if orgs::current(&mut tx).await?.closed_at.is_some() => Some("closed"),
            (true, Some(_)) => Some("suspended already"),
            (false, None) => Some("not suspended"),
            _ => None,
        };
        if let Some(state) = obstacle {
            return Err(Error::conflict("invalid_state", format!("{} is {state}.", account.org)));
        }
        (row.suspended_at, row.suspended_for) = suspend.then(|| (tx.now(), reason.to_owned())).unzip();
        row.save(&mut tx).await?;
        // Its owners could not fetch their data.
        let waiting = sqlx::query!(
            "delete from closings where org_id = $1 and state = 'waiting'",
            account.org_id.uuid()
        );
        let closing_cancelled = waiting.execute(tx.conn()).await?.rows_affected() > 0;
        SPENDING.wake(&mut tx, account.org_id).await?;
        letters::suspended(&account, suspend, closing_cancelled, reason).send(&mut tx).await?;
        let event =
            Event::new(if suspend { "org.suspend" } else { "org.restore" }, account.org_id, &account.org);
        let standing = standing(&mut tx, &account, None).await?;
        tx.commit(event.detail(json!({ "reason": reason, "closing_cancelled": closing_cancelled })), standing)
            .await
    }

    /// By name.
    pub async fn arrears(&self, ctx: &Ctx, page: &PageQuery) -> Result<Page<Arrears>> {
        let mut tx = self.store.read(ctx, Permission::BillingRead, Scope::Installation).await?;
        let paging = Paging::<Name>::new(page)?;
        let rows = sqlx::query!(
            r#"select id, name as "name: Name", kind as "kind: AccountKind", currency as "currency: Currency",
                      coalesce(stage, 'good') as "stage!: Stage", over_limit is true as "over_limit!",
                      case when kind = 'prepaid' or credit_limit is not null then deadline end as deadline,
                      suspended_at is not null as "suspended!", closed_at is not null as "closed!",
                      greatest(book_sum(id, 'receivable') + book_sum(id, 'prepaid'), 0) as "owed!: Amount",
                      (select min(due_at) from invoices i where org_id = o.id and due_at <= $3 and invoice_due(i.id) > 0) as since
               from orgs o join billing_accounts on org_id = id left join standings using (org_id)
               where name > $1 and case when closed_at is null then stage <> 'good' or over_limit or suspended_at is not null
                                        else book_sum(id, 'receivable') + book_sum(id, 'prepaid') > 0 end
               order by name limit $2"#,
            paging.after_name(),
            paging.fetch(),
            tx.now(),
        )
        .map(|row| Arrears {
            org_id: row.id.into(),
            org: row.name,
            kind: row.kind,
            currency: row.currency,
            stage: row.stage,
            deadline: row.deadline,
            owed: row.owed.payable(row.currency),
            overdue_since: row.since,
            over_limit: row.over_limit,
            suspended: row.suspended,
            closed: row.closed,
        });
        Ok(paging.page(rows.fetch_all(tx.conn()).await?, |row| row.org.clone()))
    }
}
