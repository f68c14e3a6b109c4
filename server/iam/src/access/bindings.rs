//! Bindings: a role for a member, a group or a service account, in the org or in one project.

use berth_kernel::{Ctx, Error, Event, OnConstraint, Paging, Result, Tx, WriteTx, check_count};
use berth_types::{BindingId, GroupId, OrgId, Ref, ServiceAccountId, UserId};
use berth_wire::{
    Page, PageQuery,
    access::{Binding, CreateBinding, SubjectKind},
};
use serde_json::json;

use super::{groups, members, roles, service_accounts};
use crate::{Iam, projects};

const MAX_BINDINGS: i64 = 5000;

macro_rules! select_bindings {
    ($rest:literal $(, $arg:expr)*) => {
        sqlx::query!(
            r#"select b.id, user_id, group_id, subject_id, coalesce(u.email, g.name, s.name) as "subject_name!",
                      b.role, p.name as "project?"
               from bindings b
               left join users u on u.id = user_id
               left join groups g on g.id = group_id
               left join service_accounts s on s.id = service_account_id
               left join projects p on p.id = project_id
               where b.org_id = $1 "# + $rest $(, $arg)*
        )
        .map(|row| {
            let (subject_kind, subject_id) = match (row.user_id, row.group_id) {
                (Some(user), _) => (SubjectKind::Member, UserId::from(user).to_string()),
                (_, Some(group)) => (SubjectKind::Group, GroupId::from(group).to_string()),
                _ => (SubjectKind::ServiceAccount, ServiceAccountId::from(row.subject_id).to_string()),
            };
            let (subject_name, role, project) = (row.subject_name, row.role, row.project);
            Binding { id: row.id.into(), subject_kind, subject_id, subject_name, role, project }
        })
    };
}

async fn find(tx: &mut Tx, id: BindingId) -> Result<Binding> {
    let found = select_bindings!("and b.id = $2", tx.org()?.uuid(), id.uuid());
    found.fetch_optional(tx.conn()).await?.ok_or(Error::NotFound("binding"))
}

fn event(action: &'static str, binding: &Binding) -> Event {
    let event = match binding.subject_kind {
        SubjectKind::Member => Event::about_person(action, binding.id, &binding.subject_name),
        _ => Event::new(action, binding.id, &binding.subject_name),
    };
    event.detail(json!({ "subject": binding.subject_id, "role": binding.role, "project": binding.project }))
}

pub(super) async fn insert(tx: &mut WriteTx, request: &CreateBinding) -> Result<(Binding, Event)> {
    let (mut user, mut group, mut account) = (None, None, None);
    match (request.member, &request.group, &request.service_account) {
        (Some(member), None, None) => {
            user = Some(members::find(tx, member).await.map_err(|error| error.in_field("member"))?.id.uuid());
        }
        (None, Some(named), None) => {
            group = Some(groups::find(tx, named).await.map_err(|error| error.in_field("group"))?.id.uuid());
        }
        (None, None, Some(named)) => {
            let found = service_accounts::find(tx, named).await;
            account = Some(found.map_err(|error| error.in_field("service_account"))?.id.uuid());
        }
        _ => return Err(Error::invalid("member", "Name one member, one group or one service account.")),
    }
    let project = projects::find_if_named(tx, request.project.as_ref()).await;
    let project = project.map_err(|error| error.in_field("project"))?.map(|project| project.id);
    roles::check_not_owner("role", Some(&request.role))?;
    roles::check_may_give(tx, "role", Some(request.role.as_str()), project).await?;
    let (id, org) = (BindingId::generate(), tx.org()?.uuid());
    let count = sqlx::query_scalar!("select count(*) from bindings where org_id = $1", org);
    check_count(count.fetch_one(tx.conn()).await?, MAX_BINDINGS, "bindings in an org")?;
    sqlx::query!(
        "insert into bindings (id, org_id, user_id, group_id, service_account_id, role, project_id)
         values ($1, $2, $3, $4, $5, $6, $7)",
        id.uuid(),
        org,
        user,
        group,
        account,
        request.role.as_str(),
        project.map(uuid::Uuid::from),
    )
    .execute(tx.conn())
    .await
    .on_constraint("bindings_once", || Error::taken("role", "They have this binding already."))?;
    let binding = find(tx, id).await?;
    let event = event("binding.create", &binding);
    Ok((binding, event))
}

impl Iam {
    pub async fn bindings(&self, ctx: &Ctx, org: &Ref<OrgId>, page: &PageQuery) -> Result<Page<Binding>> {
        let mut tx = self.read_access(ctx, org).await?;
        let paging = Paging::<BindingId>::new(page)?;
        let bindings = select_bindings!(
            "and b.id > $2 order by b.id limit $3",
            tx.org()?.uuid(),
            paging.above(),
            paging.fetch()
        );
        Ok(paging.page(bindings.fetch_all(tx.conn()).await?, |binding| binding.id))
    }

    pub async fn binding(&self, ctx: &Ctx, org: &Ref<OrgId>, id: BindingId) -> Result<Binding> {
        find(&mut self.read_access(ctx, org).await?, id).await
    }

    pub async fn create_binding(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        request: CreateBinding,
    ) -> Result<Binding> {
        let mut tx = self.write_granting(ctx, org).await?;
        let (binding, event) = insert(&mut tx, &request).await?;
        tx.commit(event, binding).await
    }

    pub async fn delete_binding(&self, ctx: &Ctx, org: &Ref<OrgId>, id: BindingId) -> Result<()> {
        let mut tx = self.write_access(ctx, org).await?;
        let binding = find(&mut tx, id).await?;
        sqlx::query!("delete from bindings where id = $1", id.uuid()).execute(tx.conn()).await?;
        tx.commit(event("binding.delete", &binding), ()).await
    }
}
