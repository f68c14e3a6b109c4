//! Withdrawing an advisory.

use super::{LIST, page_under, path, to_manage};
use crate::pages::prelude::*;

pub async fn show(operator: Operator) -> Reply {
    let advisory = to_manage(&operator).await?;
    let page = || {
        let loss = "Nodes are no longer judged by it, and its deadline ends. It stays in their history. A feed brings it back if it is revised.";
        page_under("Withdraw the advisory", &advisory)
            .narrow()
            .body(view! { <Confirm name=&advisory.name loss=loss submit="Withdraw advisory" cancel=path(&advisory) /> })
    };
    operator.render(page).await
}

pub async fn submit(mut operator: Operator) -> Reply {
    let advisory = to_manage(&operator).await?;
    let withdrawn = async {
        operator.form.confirm(&advisory.name)?;
        operator.services.advisories.withdraw(&operator.writer()?, &advisory.id.into()).await
    }
    .await;
    let Some(()) = operator.accept(withdrawn)? else { return show(operator).await };
    operator.done(LIST, format!("Withdrew the advisory {}.", advisory.name)).await
}
