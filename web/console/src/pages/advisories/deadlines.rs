//! The days allowed for patching.

use berth_wire::advisories::PatchDeadlines;

use super::LIST;
use crate::pages::prelude::*;

pub async fn show(operator: Operator) -> Reply {
    let days = operator.services.advisories.deadlines(&operator.ctx).await?;
    let page = || {
        let unless = operator.lacks(Permission::FleetManage);
        let lede = "The days for patching, from when an advisory first touches a node. Open advisories' deadlines move too.";
        Page::new("Deadlines").under("Advisories", LIST).narrow().lede(lede).body(view! {
            <PostForm submit="Save" cancel=LIST unless=unless>
                <Input name="critical_days" label="Critical" kind="number" value=days.critical_days.to_string() />
                <Input name="high_days" label="High" kind="number" value=days.high_days.to_string() />
                <Input name="medium_days" label="Medium" kind="number" value=days.medium_days.to_string() />
                <Input name="low_days" label="Low" kind="number" value=days.low_days.to_string() />
            </PostForm>
        })
    };
    operator.render(page).await
}

pub async fn submit(mut operator: Operator) -> Reply {
    operator.require(Permission::FleetManage)?;
    let saved = async {
        let request =
            read!(operator.form, PatchDeadlines { critical_days, high_days, medium_days, low_days })?;
        operator.services.advisories.set_deadlines(&operator.writer()?, request).await
    }
    .await;
    let Some(_) = operator.accept(saved)? else { return show(operator).await };
    operator.done(LIST, "Saved the deadlines.").await
}
