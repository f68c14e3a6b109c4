//! Disabling a user.

use berth_wire::account::{SetStanding, Standing};

use super::user::{load, subpage};
use crate::pages::prelude::*;

pub async fn show(operator: Operator) -> Reply {
    operator.require_sensitive(Permission::UserManage)?;
    let (user, back) = load(&operator).await?;
    let loss = "They cannot sign in, and their browsers and tokens are refused from the next request. Their instances run on.";
    let form = || view! { <Confirm name=&user.email loss=loss submit="Disable user" cancel=back /> };
    operator.render(|| subpage(&user, "Disable user").body(form())).await
}

pub async fn submit(mut operator: Operator) -> Reply {
    let (user, back) = load(&operator).await?;
    let changed = async {
        operator.form.confirm(&user.email)?;
        operator
            .services
            .iam
            .set_standing(&operator.writer()?, user.id, SetStanding { standing: Standing::Disabled })
            .await
    }
    .await;
    let Some(_) = operator.accept(changed)? else { return show(operator).await };
    operator.done(&back, format!("Disabled {}.", user.email)).await
}
