//! A user's time zone, and the mail that they can do without.

use berth_kernel::{Ctx, Error, Permission, Result, Scope, Tx};
use berth_wire::notifications::{Preferences, SetPreferences, Topic};
use serde_json::json;

use super::users::{self, own_event};
use crate::Iam;

async fn load(tx: &mut Tx) -> Result<Preferences> {
    let user = tx.ctx().user()?;
    let row = sqlx::query!(
        "select time_zone, muted_topics, version from preferences where user_id = $1",
        user.uuid()
    );
    // A zone or a topic that only a newer replica knows counts as not set.
    Ok(match row.fetch_optional(tx.conn()).await? {
        Some(row) => Preferences {
            time_zone: row.time_zone.and_then(|name| name.parse().ok()),
            muted_topics: row.muted_topics.iter().filter_map(|word| word.parse().ok()).collect(),
            version: row.version,
        },
        None => Preferences { time_zone: None, muted_topics: Vec::new(), version: 1 },
    })
}

/// Muting counts in all of someone's orgs, and an org's provider speaks for them in that org alone.
async fn check_may_mute(tx: &mut Tx, ctx: &Ctx) -> Result<()> {
    let is_operator = users::find(tx, ctx.user()?).await?.operator_role.is_some();
    let orgs = users::orgs_of(tx, Some(ctx.user()?)).await?;
    if is_operator || orgs.iter().any(|&org| Some(org) != ctx.confined_to()) {
        return users::check_unconfined(ctx);
    }
    Ok(())
}

impl Iam {
    pub async fn preferences(&self, ctx: &Ctx) -> Result<Preferences> {
        load(&mut self.store.read(ctx, Permission::SelfManage, Scope::User).await?).await
    }

    pub async fn set_preferences(&self, ctx: &Ctx, request: SetPreferences) -> Result<Preferences> {
        let mut tx = self.store.write(ctx, Permission::SelfManage, Scope::User).await?;
        if let Some(topic) = request.muted_topics.iter().find(|topic| !topic.can_be_muted()) {
            return Err(Error::invalid("muted_topics", format!("Mail about {topic} is always sent.")));
        }
        let muted = Topic::ALL.iter().filter(|topic| request.muted_topics.contains(topic));
        let muted: Vec<_> = muted.copied().collect();
        if muted != load(&mut tx).await?.muted_topics {
            check_may_mute(&mut tx, ctx).await?;
        }
        sqlx::query!(
            "insert into preferences values ($1, $2, $3, 2)
             on conflict (user_id) do update set time_zone = $2, muted_topics = $3, version = preferences.version + 1",
            ctx.user()?.uuid(),
            request.time_zone.map(|zone| zone.to_string()),
            &muted.iter().map(ToString::to_string).collect::<Vec<_>>(),
        )
        .execute(tx.conn())
        .await?;
        let saved = load(&mut tx).await?;
        tx.check_version(saved.version - 1)?;
        let detail = json!({ "muted_topics": saved.muted_topics });
        tx.commit(own_event("user.set_preferences", ctx)?.detail(detail), saved).await
    }
}
