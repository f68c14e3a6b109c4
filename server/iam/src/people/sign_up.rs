//! Signing up. The account is made, and its password chosen, only by whoever opens a link in mail,
//! so nobody can hold an account in someone else's name.

use berth_kernel::{Ctx, Error, Event, Permission, Result, Scope, Tx, WriteTx};
use berth_types::{Secret, UserId};
use berth_wire::account::{Address, SetSignUpMode, SignUp, SignUpMode, SignUpPolicy, Standing, User};
use serde_json::json;

use super::{
    links::dead_link,
    terms,
    users::{self, Row},
};
use crate::{
    Iam,
    access::invitations,
    notices::{Notice, Readers, Topic},
    one_time::{self, Purpose, keyed_by},
};

/// Whom a link to sign up, or an invitation, is for.
#[derive(Clone, Debug)]
pub struct Invitee {
    pub email: String,
    /// The display name of the org that invites them.
    pub org: Option<String>,
    pub has_account: bool,
    purpose: Option<Purpose>,
}

pub(crate) async fn mode(tx: &mut Tx) -> Result<SignUpMode> {
    Ok(sqlx::query_scalar!(r#"select mode as "mode: SignUpMode" from sign_up_policy"#)
        .fetch_one(tx.conn())
        .await?)
}

/// For someone who comes of their own accord. Operators hear of one who must wait.
pub(crate) async fn standing_of_newcomer(tx: &mut WriteTx) -> Result<Standing> {
    match mode(tx).await? {
        SignUpMode::Open => Ok(Standing::Active),
        SignUpMode::Invitation => Err(by_invitation()),
        SignUpMode::Approval => {
            let notice = Notice {
                topic: Topic::Approvals,
                readers: Readers::Operators(Permission::UserManage),
                subject: "A new account waits for approval".to_owned(),
                text: "Someone has signed up, and cannot found an org until you approve them.".to_owned(),
                path: "/admin/users?standing=waiting".to_owned(),
            };
            notice.send(tx).await.map(|()| Standing::Waiting)
        }
    }
}

fn by_invitation() -> Error {
    Error::Forbidden("Sign-up here is by invitation. Ask the operator, or an admin of your org.".to_owned())
}

async fn policy(tx: &mut Tx) -> Result<SignUpPolicy> {
    let row = sqlx::query!(
        r#"select mode as "mode: SignUpMode", version, (select display_name from providers where org_id is null) as provider
           from sign_up_policy"#
    );
    let row = row.fetch_one(tx.conn()).await?;
    Ok(SignUpPolicy {
        mode: row.mode,
        terms: terms::in_force(tx).await?,
        provider: row.provider,
        version: row.version,
    })
}

impl Iam {
    /// Anyone may read it.
    pub async fn sign_up_policy(&self) -> Result<SignUpPolicy> {
        policy(&mut self.store.read_as_system("sign-up").await?).await
    }

    pub async fn set_sign_up_mode(&self, ctx: &Ctx, request: SetSignUpMode) -> Result<SignUpPolicy> {
        let mut tx = self.store.write(ctx, Permission::InstallationManage, Scope::Installation).await?;
        let before = mode(&mut tx).await?;
        sqlx::query!("update sign_up_policy set mode = $1, version = version + 1", request.mode.as_str())
            .execute(tx.conn())
            .await?;
        let policy = policy(&mut tx).await?;
        tx.check_version(policy.version - 1)?;
        let event = Event::new("sign_up.update", self.store.installation(), "installation");
        tx.commit(event.detail(json!({ "mode": policy.mode, "previous_mode": before })), policy).await
    }

    pub async fn request_sign_up(&self, ctx: &Ctx, request: Address) -> Result<()> {
        if self.sign_up_policy().await?.mode == SignUpMode::Invitation {
            return Err(by_invitation());
        }
        self.request_link(ctx, "sign_up.request", Purpose::SignUp, request.email).await
    }

    /// It does not use the link up.
    pub async fn invitee(&self, token: &Secret) -> Result<Invitee> {
        invitee(&mut self.store.read_as_system("sign-up").await?, token).await
    }

    pub async fn sign_up(&self, ctx: &Ctx, request: SignUp) -> Result<User> {
        let password_hash = Some(self.hash_password(ctx, request.password).await?);
        // A repeat finds its link used, and is answered before that matters.
        let (id, invitee) = (UserId::generate(), self.invitee(&request.token).await);
        let keyed = keyed_by(ctx, request.token.expose());
        let mut tx = self.shared.verifier.write(&keyed).await?;
        let invitee = invitee?;
        let (email, purpose) = (invitee.email.as_str(), invitee.purpose);
        tx.act_as(&self.shared.verifier, self.newcomer(id, email, ctx.origin_or_new()));

        let standing = match purpose {
            Some(Purpose::Welcome) => Standing::Active,
            Some(_) => standing_of_newcomer(&mut tx).await?,
            None if mode(&mut tx).await? == SignUpMode::Open => Standing::Active,
            None => Standing::Guest,
        };
        let display_name = request.display_name.as_str();
        let row =
            Row { id, email, display_name, password_hash, operator_role: None, standing, managed_by: None };
        users::insert(&mut tx, row).await?;
        let accepted = terms::accept(&mut tx, id, request.terms.as_ref()).await?;
        let event = Event::about_person("user.sign_up", id, email);
        let recorded = tx.record(event.detail(json!({ "standing": standing, "terms": accepted }))).await?;
        match purpose {
            Some(purpose) => {
                one_time::redeem::<()>(&mut tx, purpose, &request.token).await?.ok_or_else(dead_link)?;
            }
            None => _ = invitations::accept(&mut tx, &request.token).await?,
        }
        let user = users::find(&mut tx, id).await?;
        tx.commit(recorded, user).await
    }
}

async fn invitee(tx: &mut Tx, token: &Secret) -> Result<Invitee> {
    let mut found = invitations::peek(tx, token).await?.map(|(email, org)| (email, Some(org), None));
    for purpose in [Purpose::SignUp, Purpose::Welcome] {
        let link = one_time::peek::<()>(tx, purpose, token).await?;
        found = found.or(link.and_then(|link| link.email).map(|email| (email, None, Some(purpose))));
    }
    let (email, org, purpose) = found.ok_or_else(dead_link)?;
    Ok(Invitee { has_account: users::with_address(tx, &email).await?.is_some(), email, org, purpose })
}
