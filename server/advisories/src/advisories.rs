//! Finding, listing and withdrawing advisories.

use berth_kernel::{Ctx, Error, Event, Paging, Result, Tx, audit};
use berth_types::{AdvisoryId, AdvisorySeverity, Ref};
use berth_wire::{
    Page, PageQuery,
    advisories::{Advisory, AdvisoryFilter, AdvisorySource, ExposureCounts},
    audit::TimelineEntry,
};

use crate::{Advisories, review::Review};

/// `$1` is now.
macro_rules! select_advisories {
    ($rest:literal $(, $arg:expr)*) => {
        sqlx::query!(
            r#"select id, name, publisher, title, revision, source as "source: AdvisorySource",
                      severity as "severity: AdvisorySeverity", cves, affected, not_affected, unknown, released_at,
                      imported_at, deadline, coalesce(deadline <= $1, false) as "overdue!"
               from advisories where not withdrawn "# + $rest $(, $arg)*
        )
        .map(|row| Advisory {
            id: row.id.into(),
            name: row.name,
            publisher: row.publisher,
            title: row.title,
            revision: row.revision,
            source: row.source,
            severity: row.severity,
            cves: row.cves,
            exposure: ExposureCounts { affected: row.affected, not_affected: row.not_affected, unknown: row.unknown },
            released_at: row.released_at,
            imported_at: row.imported_at,
            deadline: row.deadline,
            overdue: row.overdue,
        })
    };
}

/// By id, or by its publisher's id for it.
pub(crate) async fn find(tx: &mut Tx, advisory: &Ref<AdvisoryId>) -> Result<Advisory> {
    let query = select_advisories!(
        "and (id = $2 or lower(name) = $3) limit 2",
        tx.now(),
        advisory.uuid(),
        advisory.name()
    );
    let mut found = query.fetch_all(tx.conn()).await?;
    if found.len() > 1 {
        return Err(Error::conflict(
            "ambiguous_name",
            "Several publishers have an advisory of this name. Use its id.",
        ));
    }
    found.pop().ok_or(Error::NotFound("advisory"))
}

impl Advisories {
    /// The last to come in is the first.
    pub async fn advisories(
        &self,
        ctx: &Ctx,
        filter: &AdvisoryFilter,
        page: &PageQuery,
    ) -> Result<Page<Advisory>> {
        let mut tx = self.read(ctx).await?;
        let paging = Paging::<AdvisoryId>::new(page)?;
        let query = select_advisories!(
            "and id < $2 and ($3::boolean is null or $3 = (deadline is not null)) order by id desc limit $4",
            tx.now(),
            paging.below(),
            filter.open,
            paging.fetch()
        );
        Ok(paging.page(query.fetch_all(tx.conn()).await?, |advisory| advisory.id))
    }

    pub async fn advisory(&self, ctx: &Ctx, advisory: &Ref<AdvisoryId>) -> Result<Advisory> {
        find(&mut self.read(ctx).await?, advisory).await
    }

    pub async fn timeline(&self, ctx: &Ctx, advisory: &Ref<AdvisoryId>) -> Result<Vec<TimelineEntry>> {
        let mut tx = self.read(ctx).await?;
        let advisory = find(&mut tx, advisory).await?;
        audit::timeline(&mut tx, advisory.id).await
    }

    /// Its exposures end, and stay in the nodes' history.
    pub async fn withdraw(&self, ctx: &Ctx, advisory: &Ref<AdvisoryId>) -> Result<()> {
        let mut review = Review::begin(self.write(ctx).await?).await?;
        let advisory = find(&mut review.tx, advisory).await?;
        sqlx::query!("update advisories set withdrawn = true where id = $1", advisory.id.uuid())
            .execute(review.tx.conn())
            .await?;
        review.judge_anew(advisory.id).await?;
        let event = Event::new("advisory.withdraw", advisory.id, &advisory.name)
            .detail(serde_json::json!(advisory.exposure));
        review.conclude().await?.commit(event, ()).await
    }
}
