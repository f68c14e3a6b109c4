//! Approving or turning down several sign-ups.

use berth_types::UserId;
use berth_wire::account::{SetStanding, Standing, User};

use super::users::LIST;
use crate::pages::{
    prelude::*,
    shared::several::{self, Question, Row, Stakes, Tally},
};

pub(super) const ACTIONS: &[(&str, &str)] = &[("approve", "Approve"), ("turn_down", "Turn down")];

/// Only those who still wait, so that this cannot undo what another operator has decided.
async fn ticked(operator: &Operator) -> Result<Vec<User>> {
    operator.require(Permission::UserManage)?;
    let mut users = Vec::new();
    for id in several::ids::<UserId>(operator)? {
        let found = several::still_there(operator.services.iam.user(&operator.ctx, id).await)?;
        users.extend(found.filter(|user| user.standing == Standing::Waiting));
    }
    Ok(users)
}

fn approves(visit: &Visit) -> bool {
    visit.form.given("action") == Some("approve")
}

pub async fn show(operator: Operator) -> Reply {
    let users = ticked(&operator).await?;
    let (verb, effect) = match approves(&operator) {
        true => ("Approve", "They become active, and can found an org."),
        false => ("Turn down", "They become guests, who can join an org but not found one."),
    };
    let row =
        |user: &User| Row { id: user.id.to_string(), name: user.email.clone(), state: when(user.created_at) };
    let question =
        Question { verb, noun: "sign-up", list: ("Users", LIST.to_owned()), effect, stakes: Stakes::None };
    operator.render(|| question.page(users.iter().map(row).collect(), || ().into_any())).await
}

pub async fn submit(operator: Operator) -> Reply {
    let (standing, outcome) =
        if approves(&operator) { (Standing::Active, "Approved") } else { (Standing::Guest, "Turned down") };
    let mut tally = Tally::default();
    for user in ticked(&operator).await? {
        let ctx = operator.writer_for(user.id)?;
        tally.add(
            &user.email,
            operator.services.iam.set_standing(&ctx, user.id, SetStanding { standing }).await,
        )?;
    }
    tally.report(&operator, LIST, outcome, "sign-up").await
}
