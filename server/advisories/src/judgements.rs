//! Operators' own verdicts.

use berth_kernel::{Ctx, Error, Event, Result, Tx, check_count};
use berth_types::{AdvisoryId, AdvisoryVerdict, Component, JudgementId, Ref, Version};
use berth_wire::advisories::{CreateJudgement, Judgement};
use serde_json::json;

use crate::{Advisories, find, review::Review};

/// Of one advisory.
const MAX_JUDGEMENTS: i64 = 200;

async fn of(tx: &mut Tx, advisory: AdvisoryId) -> Result<Vec<Judgement>> {
    let query = sqlx::query_as!(
        Judgement,
        r#"select j.id, verdict as "verdict: _", reason, p.name as "pool?", component as "component: _",
                  installed_version as "installed_version: _", lapsed, created_at
           from judgements j left join pools p on p.id = pool_id where advisory_id = $1 order by j.id desc"#,
        advisory.uuid()
    );
    Ok(query.fetch_all(tx.conn()).await?)
}

impl Advisories {
    /// Newest first.
    pub async fn judgements(&self, ctx: &Ctx, advisory: &Ref<AdvisoryId>) -> Result<Vec<Judgement>> {
        let mut tx = self.read(ctx).await?;
        let advisory = find(&mut tx, advisory).await?;
        of(&mut tx, advisory.id).await
    }

    pub async fn judge(
        &self,
        ctx: &Ctx,
        advisory: &Ref<AdvisoryId>,
        request: CreateJudgement,
    ) -> Result<Judgement> {
        let mut review = Review::begin(self.write(ctx).await?).await?;
        let tx = &mut review.tx;
        let advisory = find(tx, advisory).await?;
        if request.verdict == AdvisoryVerdict::Unknown {
            return Err(Error::invalid("verdict", "Use `affected` or `not_affected`."));
        }
        if request.component.is_some() != request.installed_version.is_some() {
            let lacking = if request.component.is_some() { "installed_version" } else { "component" };
            return Err(Error::invalid(lacking, "Give both the part and its version, or neither."));
        }
        let pool = match &request.pool {
            Some(pool) => {
                Some(berth_catalog::pools::find(tx, pool).await.map_err(|error| error.in_field("pool"))?)
            }
            None => None,
        };
        check_count(Some(of(tx, advisory.id).await?.len() as i64), MAX_JUDGEMENTS, "judgements")?;
        let judgement = Judgement {
            id: JudgementId::generate(),
            verdict: request.verdict,
            reason: request.reason.to_string(),
            pool: pool.as_ref().map(|pool| pool.name.clone()),
            component: request.component,
            installed_version: request.installed_version,
            lapsed: false,
            created_at: tx.now(),
        };
        sqlx::query!(
            "insert into judgements (id, advisory_id, verdict, reason, pool_id, component, installed_version, created_at)
             values ($1, $2, $3, $4, $5, $6, $7, $8)",
            judgement.id.uuid(),
            advisory.id.uuid(),
            judgement.verdict.as_str(),
            judgement.reason,
            pool.map(|pool| pool.id.uuid()),
            judgement.component.map(Component::as_str),
            judgement.installed_version.as_ref().map(Version::as_str),
            judgement.created_at,
        )
        .execute(tx.conn())
        .await?;
        tx.record(Event::new("advisory.judge", advisory.id, &advisory.name).detail(json!(judgement))).await?;
        review.judge_anew(advisory.id).await?;
        review.conclude_and_wake().await?.commit_recorded(judgement).await
    }

    pub async fn retract(&self, ctx: &Ctx, advisory: &Ref<AdvisoryId>, judgement: JudgementId) -> Result<()> {
        let mut review = Review::begin(self.write(ctx).await?).await?;
        let tx = &mut review.tx;
        let advisory = find(tx, advisory).await?;
        let reason = sqlx::query_scalar!(
            "delete from judgements where id = $1 and advisory_id = $2 returning reason",
            judgement.uuid(),
            advisory.id.uuid()
        );
        let reason = reason.fetch_optional(tx.conn()).await?.ok_or(Error::NotFound("judgement"))?;
        let detail = json!({ "judgement": judgement, "reason": reason });
        tx.record(Event::new("advisory.retract", advisory.id, &advisory.name).detail(detail)).await?;
        review.judge_anew(advisory.id).await?;
        review.conclude_and_wake().await?.commit_recorded(()).await
    }
}
