//! Recording and retracting a judgement.

use berth_types::AdvisoryVerdict;
use berth_wire::advisories::CreateJudgement;

use super::{page_under, part_choices, path, to_manage};
use crate::pages::prelude::*;

fn request(visit: &Visit) -> Result<CreateJudgement> {
    read!(visit.form, CreateJudgement { verdict, reason, pool, component, installed_version })
}

pub async fn show(operator: Operator) -> Reply {
    let advisory = to_manage(&operator).await?;
    let pools = operator.services.catalog.pools(&operator.ctx, WHOLE).await?.items;
    let page = || {
        let (back, pools) = (path(&advisory), choices(pools.iter().map(|pool| &pool.name)));
        let summary = operator.same_request(&format!("{back}/judgements"), request(&operator));
        let verdicts = vec![
            Choice::new(AdvisoryVerdict::Affected, "Affected")
                .note("They are to be patched by the deadline."),
            Choice::new(AdvisoryVerdict::NotAffected, "Not affected")
                .note("Their exposure ends, and is not counted as patched."),
        ];
        let lede = "It decides the nodes that are unknown. Name a version to overrule the bulletin for the nodes that run it.";
        page_under("Record a judgement", &advisory).narrow().lede(lede).body(view! {
            <PostForm submit="Record judgement" cancel=back summary=summary>
                <Radios name="verdict" label="Verdict" choices=verdicts value="affected" />
                <Input name="reason" label="Reason" hint="Only operators see it." />
                <Select name="pool" label="Pool" choices=pools blank="All pools" />
                <div class="pair">
                    <Select name="component" label="Part" choices=part_choices() blank="None" />
                    <Input name="installed_version" label="Its version" optional=true />
                </div>
            </PostForm>
        })
    };
    operator.render(page).await
}

pub async fn submit(mut operator: Operator) -> Reply {
    let advisory = to_manage(&operator).await?;
    let service = &operator.services.advisories;
    let judged =
        async { service.judge(&operator.writer()?, &advisory.id.into(), request(&operator)?).await }.await;
    let Some(_) = operator.accept(judged)? else { return show(operator).await };
    operator.done(&path(&advisory), "Recorded the judgement.").await
}

pub async fn retract(operator: Operator) -> Reply {
    let (advisory, judgement) = (to_manage(&operator).await?, operator.param("judgement")?);
    let retracted =
        operator.services.advisories.retract(&operator.writer()?, &advisory.id.into(), judgement).await;
    operator
        .report(retracted, &paths::with(&path(&advisory), "tab", "judgements"), "Retracted the judgement.")
        .await
}
