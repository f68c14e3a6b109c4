//! An org asks for quota, and the operator answers.

use berth_iam::{
    notices::{Notice, Readers, Topic},
    orgs,
};
use berth_kernel::{Ctx, Error, Event, OnConstraint, Paging, Permission, Result, Scope, Tx, WriteTx};
use berth_types::{Note, OrgId, QuotaRequestId, Ref};
use berth_wire::{
    Page, PageQuery,
    compute::SetQuota,
    policy::{AnswerQuotaRequest, QuotaRequest, QuotaRequestFilter, QuotaRequestState, RequestQuota},
};
use serde_json::json;
use uuid::Uuid;

use crate::{Compute, quotas};

macro_rules! select_requests {
    ($rest:literal $(, $arg:expr)*) => {
        sqlx::query_as!(
            QuotaRequest,
            r#"select r.id, o.name as org, resource, wanted as limit, reason, requested_by, state as "state: _",
                      granted, answer, r.created_at, answered_at
               from quota_requests r join orgs o on o.id = org_id
               where ($1::uuid is null or org_id = $1) "# + $rest $(, $arg)*
        )
    };
}

async fn find(tx: &mut Tx, id: QuotaRequestId) -> Result<QuotaRequest> {
    let found = select_requests!("and r.id = $2", tx.org()?.uuid(), id.uuid());
    found.fetch_optional(tx.conn()).await?.ok_or(Error::NotFound("quota request"))
}

/// Ends an open request, and answers it with the id of who made it.
async fn close(
    tx: &mut WriteTx,
    id: QuotaRequestId,
    state: QuotaRequestState,
    answer: &AnswerQuotaRequest,
) -> Result<(QuotaRequest, Uuid)> {
    orgs::lock_open(tx).await?;
    let before = find(tx, id).await?.state;
    if before != QuotaRequestState::Open {
        return Err(Error::conflict("invalid_state", format!("This request is {before} already.")));
    }
    let asker = sqlx::query_scalar!(
        "update quota_requests set state = $2, granted = $3, answer = $4, answered_at = $5 where id = $1 returning requested_by_id",
        id.uuid(),
        state.as_str(),
        answer.limit,
        answer.answer.as_ref().map(Note::as_str),
        tx.now(),
    );
    let asker = asker.fetch_one(tx.conn()).await?;
    Ok((find(tx, id).await?, asker))
}

impl Compute {
    /// An org's, or for an operator everyone's. Newest first.
    pub async fn quota_requests(
        &self,
        ctx: &Ctx,
        scope: Scope<'_>,
        filter: &QuotaRequestFilter,
        page: &PageQuery,
    ) -> Result<Page<QuotaRequest>> {
        let mut tx = self.store.read(ctx, Permission::OrgRead, scope).await?;
        let paging = Paging::<QuotaRequestId>::new(page)?;
        let requests = select_requests!(
            "and ($2::text is null or state = $2) and r.id < $3 order by r.id desc limit $4",
            tx.org_if_any().map(OrgId::uuid),
            filter.state.map(QuotaRequestState::as_str),
            paging.below(),
            paging.fetch()
        );
        Ok(paging.page(requests.fetch_all(tx.conn()).await?, |request| request.id))
    }

    pub async fn quota_request(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        id: QuotaRequestId,
    ) -> Result<QuotaRequest> {
        find(&mut self.store.read(ctx, Permission::OrgRead, Scope::Org(org)).await?, id).await
    }

    pub async fn request_quota(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        request: RequestQuota,
    ) -> Result<QuotaRequest> {
        let mut tx = self.store.write(ctx, Permission::QuotaRequest, Scope::Org(org)).await?;
        let (id, org) = (QuotaRequestId::generate(), orgs::lock_open(&mut tx).await?);
        quotas::check_settable(&mut tx, &request.resource, request.limit).await?;
        let RequestQuota { resource, limit, reason } = &request;
        sqlx::query!(
            "insert into quota_requests (id, org_id, resource, wanted, reason, requested_by, requested_by_id, state, created_at)
             values ($1, $2, $3, $4, $5, $6, $7, 'open', $8)",
            id.uuid(),
            org.id.uuid(),
            resource.to_string(),
            limit,
            reason.as_str(),
            ctx.actor().name(),
            ctx.actor().uuid(),
            tx.now(),
        )
        .execute(tx.conn())
        .await
        .on_constraint("quota_requests_one_open", || Error::taken("resource", "A request for this is open. Withdraw it first."))?;
        let notice = Notice {
            topic: Topic::Approvals,
            readers: Readers::Operators(Permission::QuotaManage),
            subject: format!("{} asks for more quota", org.name),
            text: format!("It asks for a {resource} quota of {limit}: {reason}"),
            path: format!("/admin/orgs/{}/quota-requests/{id}", org.name),
        };
        notice.send(&mut tx).await?;
        let made = find(&mut tx, id).await?;
        tx.commit(Event::new("quota_request.create", id, resource).detail(json!(request)), made).await
    }

    pub async fn withdraw_quota_request(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        id: QuotaRequestId,
    ) -> Result<QuotaRequest> {
        let mut tx = self.store.write(ctx, Permission::QuotaRequest, Scope::Org(org)).await?;
        let nothing = AnswerQuotaRequest { limit: None, answer: None };
        let (request, _) = close(&mut tx, id, QuotaRequestState::Withdrawn, &nothing).await?;
        tx.commit(Event::new("quota_request.withdraw", id, &request.resource), request).await
    }

    pub async fn answer_quota_request(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        id: QuotaRequestId,
        answer: AnswerQuotaRequest,
    ) -> Result<QuotaRequest> {
        let mut tx = self.store.write(ctx, Permission::QuotaManage, Scope::Org(org)).await?;
        if answer.limit.is_none() && answer.answer.is_none() {
            return Err(Error::invalid("answer", "Say why the request is declined."));
        }
        let state =
            if answer.limit.is_some() { QuotaRequestState::Granted } else { QuotaRequestState::Declined };
        let (request, asker) = close(&mut tx, id, state, &answer).await?;
        let mut text = format!("The operator has {state} your request for {}.", request.resource);
        if let Some(limit) = answer.limit {
            let resource = request.resource.parse().map_err(Error::internal)?;
            let (_, changed) =
                self.change_quota(&mut tx, None, &resource, Some(SetQuota { limit, shared: None })).await?;
            tx.record(changed).await?;
            text += &format!(" The quota is now {limit}.");
        }
        let notice = Notice {
            topic: Topic::Approvals,
            readers: Readers::Member(tx.org()?, asker),
            subject: format!("Your quota request was {state}"),
            text: request.answer.iter().fold(text, |text, words| format!("{text}\n\n{words}")),
            path: format!("/orgs/{}/quotas", request.org),
        };
        notice.send(&mut tx).await?;
        tx.commit(Event::new("quota_request.answer", id, &request.resource).detail(json!(answer)), request)
            .await
    }
}
