//! Reading findings, and acknowledging one.

use berth_kernel::{Ctx, Error, Event, Paging, Permission, Result, Scope, Tx};
use berth_types::FindingId;
use berth_wire::{
    Page, PageQuery,
    findings::{AcknowledgeFinding, FindingFilter, SecurityFinding},
};
use serde_json::json;

use super::{keeper_of, ledger};
use crate::Compute;

macro_rules! select_findings {
    ($rest:literal $(, $arg:expr)*) => {
        sqlx::query_as!(
            SecurityFinding,
            r#"select id, kind as "kind: _", subject, detail, state as "state: _", cluster, node,
                      (select name from orgs where orgs.id = about_org) as org, times, first_seen_at, last_seen_at,
                      acknowledged_at, acknowledged_by, note
               from findings "# + $rest $(, $arg)*
        )
    };
}

async fn find(tx: &mut Tx, id: FindingId) -> Result<SecurityFinding> {
    select_findings!("where id = $1", id.uuid())
        .fetch_optional(tx.conn())
        .await?
        .ok_or(Error::NotFound("finding"))
}

impl Compute {
    /// Newest first.
    pub async fn findings(
        &self,
        ctx: &Ctx,
        filter: &FindingFilter,
        page: &PageQuery,
    ) -> Result<Page<SecurityFinding>> {
        let mut tx = self.store.read(ctx, Permission::FleetRead, Scope::Installation).await?;
        let paging = Paging::<FindingId>::new(page)?;
        let findings = select_findings!(
            "where id < $1 and kind = coalesce($2, kind) and state = coalesce($3, state)
               and ($4::boolean is null or $4 = (acknowledged_at is not null))
             order by id desc limit $5",
            paging.below(),
            filter.kind.map(|kind| kind.as_str()),
            filter.state.map(|state| state.as_str()),
            filter.acknowledged,
            paging.fetch()
        );
        Ok(paging.page(findings.fetch_all(tx.conn()).await?, |finding| finding.id))
    }

    pub async fn finding(&self, ctx: &Ctx, id: FindingId) -> Result<SecurityFinding> {
        find(&mut self.store.read(ctx, Permission::FleetRead, Scope::Installation).await?, id).await
    }

    pub async fn acknowledge_finding(
        &self,
        ctx: &Ctx,
        id: FindingId,
        request: AcknowledgeFinding,
    ) -> Result<SecurityFinding> {
        let kind = self.finding(ctx, id).await?.kind;
        let mut tx = self.store.write(ctx, keeper_of(kind), Scope::Installation).await?;
        tx.lock(&[ledger::LOCK]).await?;
        let acknowledged = sqlx::query!(
            "update findings set acknowledged_at = $2, acknowledged_by = $3, note = $4 where id = $1 and acknowledged_at is null",
            id.uuid(),
            tx.now(),
            ctx.actor().name(),
            request.note.as_str(),
        );
        if acknowledged.execute(tx.conn()).await?.rows_affected() == 0 {
            return Err(Error::conflict("invalid_state", "This finding has been acknowledged already."));
        }
        let finding = find(&mut tx, id).await?;
        tx.commit(Event::new("finding.acknowledge", id, kind).detail(json!(request)), finding).await
    }
}
