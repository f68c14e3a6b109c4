//! Comparing recent records with the processor's, to catch up on missed webhooks and to show what else differs.
//! It goes by real time, as the processor does.

mod lists;

use berth_kernel::{
    Ctx, Event, Exempt, Permission, Result, Scope, Tx, WriteTx,
    work::{Next, Queue},
};
use berth_types::{Name, PaymentId};
use berth_wire::payments::{Comparison, Difference, DifferenceKind};
use time::{Duration, OffsetDateTime};
use uuid::Uuid;

use self::lists::Compared;
use super::{PAYMENTS, SYSTEM, processor::Query, tell_operators};
use crate::Billing;

pub(super) const COMPARISONS: Queue = Queue { name: "payment comparisons", concurrency: 1 };
const PERIOD: Duration = Duration::HOUR;
/// A refund can fail up to 30 days after it was made.
const WINDOW: Duration = Duration::days(35);
const EVENTS_KEPT: Duration = Duration::days(90);

impl Billing {
    pub async fn comparison(&self, ctx: &Ctx) -> Result<Comparison> {
        self.describe_comparison(
            &mut self.store.read(ctx, Permission::BillingRead, Scope::Installation).await?,
        )
        .await
    }

    /// Starts one, unless one is under way.
    pub async fn compare(&self, ctx: &Ctx) -> Result<Comparison> {
        let mut tx = self.store.write(ctx, Permission::FinanceManage, Scope::Installation).await?;
        self.processor()?;
        begin(&mut tx, None).await?;
        let comparison = self.describe_comparison(&mut tx).await?;
        tx.commit(Event::new("payment.compare", self.store.installation(), "installation"), comparison).await
    }

    async fn describe_comparison(&self, tx: &mut Tx) -> Result<Comparison> {
        let run = sqlx::query!("select stage, finished_at, compared, failure from payment_comparison")
            .fetch_one(tx.conn())
            .await?;
        let differences = sqlx::query_as!(
            Difference,
            r#"select d.kind as "kind: _", d.reference, name as "org?: Name", payment_id as "payment_id: PaymentId", detail, found_at
               from payment_differences d left join payments p on p.id = payment_id left join orgs o on o.id = org_id
               order by d.kind = 'missed', found_at desc, d.reference limit 500"#
        );
        Ok(Comparison {
            cards_accepted: self.takes_cards(),
            running: run.stage.is_some(),
            finished_at: run.finished_at,
            compared: run.compared,
            failure: run.failure,
            differences: differences.fetch_all(tx.conn()).await?,
        })
    }
}

pub(super) async fn start_if_due(billing: Billing) -> Result<()> {
    let (mut tx, now) = (billing.store.write_as_system(SYSTEM).await?, OffsetDateTime::now_utc());
    sqlx::query!("delete from processor_events where received_at < $1", now - EVENTS_KEPT)
        .execute(tx.conn())
        .await?;
    let used = sqlx::query_scalar!(r#"select exists (select from payment_profiles) as "yes!""#);
    if billing.takes_cards() && used.fetch_one(tx.conn()).await? {
        begin(&mut tx, Some(now - PERIOD)).await?;
    }
    tx.commit(Exempt::Bookkeeping, ()).await
}

async fn begin(tx: &mut WriteTx, unless_since: Option<OffsetDateTime>) -> Result<()> {
    let begin = sqlx::query!(
        "update payment_comparison set started_at = now(), stage = 'charges', after = null, reached = null, compared = 0, failure = null
         where stage is null and not coalesce(started_at > $1, false)",
        unless_since
    );
    if begin.execute(tx.conn()).await?.rows_affected() > 0 {
        // These rest if the processor was once left out of the settings.
        let waiting = sqlx::query_scalar!(
            r#"select id as "id!" from payments where state = 'pending' union select payment_id from refunds where state = 'pending'"#
        );
        let waiting = waiting.fetch_all(tx.conn()).await?;
        PAYMENTS.wake_all(tx, &waiting).await?;
        COMPARISONS.wake(tx, Uuid::nil()).await?;
    }
    Ok(())
}

pub(super) async fn step(billing: Billing, _: Uuid) -> Result<Next> {
    let mut tx = billing.store.read_as_system(SYSTEM).await?;
    let run = sqlx::query!("select started_at, stage, after, reached from payment_comparison")
        .fetch_one(tx.conn())
        .await?;
    drop(tx);
    let (Some(started_at), Some(stage)) = (run.started_at, run.stage.as_deref()) else {
        return Ok(Next::Rest);
    };
    let query = Query { of: None, since: Some(started_at - WINDOW), after: run.after.as_deref() };
    let (page, following) = match (billing.processor.as_deref(), stage) {
        (None, _) => (Ok(Compared::default()), None),
        (Some(processor), "charges") => {
            (lists::charges(&billing, processor, query, run.reached).await?, Some("refunds"))
        }
        (Some(processor), "refunds") => (lists::refunds(&billing, processor, query).await?, Some("disputes")),
        (Some(processor), _) => (lists::disputes(&billing, processor, query).await?, None),
    };
    let (page, failure, next_stage) = match page {
        Ok(page) if page.next.is_some() => (page, None, Some(stage)),
        Ok(page) => (page, None, following),
        Err(fault) => (Compared::default(), Some(fault.to_string()), None),
    };

    let mut tx = billing.store.write_as_system(SYSTEM).await?;
    let advance = sqlx::query!(
        "update payment_comparison
         set stage = $3, after = $4, reached = $5, compared = compared + $6, failure = $7,
             finished_at = case when $3::text is null then now() else finished_at end
         where stage = $1 and after is not distinct from $2",
        stage,
        run.after,
        next_stage,
        page.next,
        page.reached,
        page.count,
        failure,
    );
    if advance.execute(tx.conn()).await?.rows_affected() == 0 {
        return Ok(Next::NOW);
    }
    for found in page.found {
        keep(&mut tx, found).await?;
    }
    if next_stage.is_none() && failure.is_none() {
        sqlx::query!(
            "delete from payment_differences where found_at < case kind when 'missed' then $1::timestamptz else $2 end",
            started_at - WINDOW,
            started_at,
        )
        .execute(tx.conn())
        .await?;
    }
    tx.commit(Exempt::Sample, ()).await?;
    Ok(if next_stage.is_some() { Next::NOW } else { Next::Rest })
}

async fn keep(tx: &mut WriteTx, found: lists::Found) -> Result<()> {
    let is_new = sqlx::query_scalar!(
        r#"insert into payment_differences (kind, reference, payment_id, detail) values ($1, $2, $3, $4)
           on conflict (kind, reference) do update set detail = $4, found_at = now() returning xmax = 0 as "new!""#,
        found.kind.as_str(),
        found.reference,
        found.payment,
        found.detail,
    );
    let is_new = is_new.fetch_one(tx.conn()).await?;
    if found.kind == DifferenceKind::Missed {
        PAYMENTS.wake_all(tx, found.payment.as_slice()).await?;
    } else if is_new {
        let text = format!("{}: {}", found.reference, found.detail);
        tell_operators(tx, "Berth and Stripe disagree".to_owned(), text, "/admin/payments".to_owned())
            .await?;
    }
    Ok(())
}
