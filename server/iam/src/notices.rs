//! Telling people that something waits for them, or has happened: in the console, and by mail unless they have muted it.

use berth_kernel::{Exempt, Permission, Permissions, Result, WriteTx, mail, outbox};
use berth_types::OrgId;
use berth_wire::access::{BuiltInRole, OperatorRole};
pub use berth_wire::notifications::Topic;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::Iam;

const MAX_READERS: i64 = 50;

#[derive(Serialize, Deserialize)]
pub enum Readers {
    /// The members who hold the permission in the whole org.
    Holders(OrgId, Permission),
    Operators(Permission),
    /// One member, if this is still one. A service account gets no mail.
    Member(OrgId, Uuid),
}

#[derive(Serialize, Deserialize)]
pub struct Notice {
    pub readers: Readers,
    pub topic: Topic,
    pub subject: String,
    pub text: String,
    /// The console's page to act on.
    pub path: String,
}

impl outbox::Message for Notice {
    const TOPIC: &'static str = "notice";
}

impl Notice {
    /// For the operators who can act on its topic.
    pub fn to_operators(topic: Topic, subject: String, text: String, path: String) -> Self {
        let permission =
            if topic == Topic::Finance { Permission::FinanceManage } else { Permission::FleetManage };
        Self { readers: Readers::Operators(permission), topic, subject, text, path }
    }

    pub async fn send(self, tx: &mut WriteTx) -> Result<()> {
        outbox::publish(tx, &self).await
    }

    /// Puts it among its readers' notifications, and answers the addresses of those who want it by mail too.
    /// It needs the system's access.
    pub async fn file(&self, tx: &mut WriteTx) -> Result<Vec<String>> {
        let addresses = addresses(tx, &self.readers).await?;
        let org = match self.readers {
            Readers::Holders(org, _) | Readers::Member(org, _) => Some(org.uuid()),
            Readers::Operators(_) => None,
        };
        let unmuted = sqlx::query_scalar!(
            "with readers as (
                 select new_id, u.id, email from unnest($1::text[], $2::uuid[]) wanted (address, new_id)
                 join users u on lower(email) = lower(address)
             ), filed as (
                 insert into notifications (id, user_id, sent_in, topic, subject, text, path, created_at)
                 select new_id, id, $3, $4, $5, $6, $7, $8 from readers
             )
             select email from readers where not exists (select from preferences where user_id = id and $4 = any(muted_topics))",
            &addresses,
            &addresses.iter().map(|_| Uuid::now_v7()).collect::<Vec<_>>(),
            org,
            self.topic.as_str(),
            self.subject,
            self.text,
            self.path,
            tx.now(),
        );
        Ok(unmuted.fetch_all(tx.conn()).await?)
    }
}

pub(crate) async fn deliver(iam: Iam, notice: Notice) -> Result<()> {
    let mut tx = iam.store.write_as_system("notices").await?;
    for address in notice.file(&mut tx).await? {
        mail::send(
            &mut tx,
            &address,
            &notice.subject,
            format!("{}\n\n{}\n", notice.text, iam.url(&notice.path)),
        )
        .await?;
    }
    // The page shows all that waits, so a flood of the same notice can be dropped.
    // It is counted last, or the retries of one that fails would be taken for a flood.
    if iam.shared.limits.notices.check(&serde_json::to_string(&(&notice.readers, &notice.subject))?).is_err()
    {
        return Ok(());
    }
    tx.commit(Exempt::Bookkeeping, ()).await
}

/// For a mail that cannot be a [`Notice`], because its readers are about to leave.
pub async fn addresses(tx: &mut WriteTx, readers: &Readers) -> Result<Vec<String>> {
    Ok(match *readers {
        Readers::Operators(permission) => {
            let roles =
                OperatorRole::ALL.iter().filter(|&&role| Permissions::of_operator(role).contains(permission));
            sqlx::query_scalar!(
                "select email from users where operator_role = any($1) and standing <> 'disabled' order by id limit $2",
                &roles.map(ToString::to_string).collect::<Vec<_>>(),
                MAX_READERS,
            )
            .fetch_all(tx.conn())
            .await?
        }
        Readers::Holders(org, permission) => {
            let roles =
                BuiltInRole::ALL.iter().filter(|&&role| Permissions::of_role(role).contains(permission));
            sqlx::query_scalar!(
                "with giving as (select unnest($2::text[]) union select name from roles where org_id = $1 and $3 = any(permissions))
                 select email from members m join users u on u.id = user_id
                 where org_id = $1 and standing <> 'disabled' and (
                     m.role in (table giving)
                     or exists (select from bound_roles($1, user_id) b where b.project_id is null and b.role in (table giving))
                 )
                 order by joined_at limit $4",
                org.uuid(),
                &roles.map(ToString::to_string).collect::<Vec<_>>(),
                permission.as_str(),
                MAX_READERS,
            )
            .fetch_all(tx.conn())
            .await?
        }
        Readers::Member(org, user) => {
            sqlx::query_scalar!(
                "select email from members join users u on u.id = user_id where org_id = $1 and user_id = $2",
                org.uuid(),
                user
            )
            .fetch_all(tx.conn())
            .await?
        }
    })
}
