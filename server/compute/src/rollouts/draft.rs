//! From a request to a rollout's terms and nodes.

use std::collections::BTreeMap;

use berth_kernel::{Error, Result, Tx, check_range};
use berth_types::{Component, RolloutId, StatedTime, Version};
use berth_wire::{
    catalog::GpuVendor,
    rollouts::{CreateRollout, LeftOut, RolloutTerms, UpdateMethod},
};
use time::Duration;
use uuid::Uuid;

use crate::{Compute, incidents};

const MAX_OUT: i32 = 200;
const NAMED: usize = 10;

pub(super) struct Draft {
    pub(super) terms: RolloutTerms,
    pub(super) nodes: Vec<Uuid>,
    /// What each of them reports.
    pub(super) versions: Vec<String>,
    pub(super) left_out: Vec<LeftOut>,
}

struct Chosen {
    id: Uuid,
    name: String,
    vendor: GpuVendor,
    reported: Option<String>,
    has_program: bool,
    rollout: Option<RolloutId>,
}

impl Chosen {
    /// Its version, or why it is left out.
    fn check(&self, request: &CreateRollout, method: UpdateMethod) -> Result<Version, String> {
        let version = self.reported.as_deref().and_then(|text| text.parse::<Version>().ok());
        let why = match (version, self.rollout) {
            _ if self.vendor != request.gpu_vendor.unwrap_or(GpuVendor::Nvidia) => {
                "another vendor's GPUs".to_owned()
            }
            (None, _) => "no version that can be read, so none to go back to".to_owned(),
            (Some(version), _) if version == request.version => "that version already".to_owned(),
            (Some(version), _) if version > request.version && !request.downgrade => {
                "a later version".to_owned()
            }
            (_, Some(other)) => format!("a part in {other}, which has not ended"),
            _ if method == UpdateMethod::Program && !self.has_program => "no update program".to_owned(),
            (Some(version), None) => return Ok(version),
        };
        Err(format!("They have {why}."))
    }
}

impl Compute {
    pub(super) async fn draft_rollout(&self, tx: &mut Tx, request: &CreateRollout) -> Result<Draft> {
        let method = request.method.unwrap_or(UpdateMethod::Program);
        check_method(request, method)?;
        let CreateRollout { regions, pools, nodes, .. } = request;
        let scope = match regions.len() + pools.len() + nodes.len() {
            0 => None,
            _ => Some(incidents::scope(tx, regions, pools, nodes).await?.0),
        };
        let chosen = sqlx::query_as!(
            Chosen,
            r#"select n.id, n.name, gpu_vendor as "vendor: _", stack ->> $1 as reported,
                      (stack ->> 'update_program' = 'true') is true as "has_program!", rollout_id as "rollout?: RolloutId"
               from nodes n join pools p on p.id = pool_id
               left join inventories i on i.node_id = n.id left join rollout_nodes r on r.node_id = n.id and open
               where ($2::uuid[] is null or n.id = any($2)) and not exists (select from holds where node_id = n.id and kind = 'retired')
               order by n.name"#,
            request.component.as_str(),
            scope.as_deref(),
        );
        let (mut nodes, mut versions, mut left_out) = (Vec::new(), Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for node in chosen.fetch_all(tx.conn()).await? {
            match node.check(request, method) {
                Ok(version) => {
                    nodes.push(node.id);
                    versions.push(version.to_string());
                }
                Err(reason) => left_out.entry(reason).or_default().push(node.name),
            }
        }
        let left_out = left_out.into_iter().map(|(reason, names)| LeftOut {
            reason,
            count: names.len() as i32,
            nodes: names.into_iter().take(NAMED).collect(),
        });
        let terms = self.terms_of(tx, request, method, nodes.len())?;
        Ok(Draft { terms, nodes, versions, left_out: left_out.collect() })
    }

    fn terms_of(
        &self,
        tx: &Tx,
        request: &CreateRollout,
        method: UpdateMethod,
        nodes: usize,
    ) -> Result<RolloutTerms> {
        let number = |field, given: Option<i32>, usual, range| {
            let value = given.unwrap_or(usual);
            check_range(field, value, range).map(|()| value)
        };
        let tenth = (nodes as i32 / 10).max(request.canary_nodes.unwrap_or(1)).clamp(1, MAX_OUT);
        let max_out = number("max_out", request.max_out, tenth, 1..=MAX_OUT)?;
        let window_minutes = number("window_minutes", request.window_minutes, 120, 30..=1440)?;
        let notice = self.settings().maintenance_notice.as_secs().div_ceil(3600) as i32;
        let (now, year) = (tx.now(), Duration::days(366));
        let deadline = request.deadline.as_ref().map_or(now + Duration::days(14), StatedTime::instant);
        incidents::check_time("deadline", deadline, now - year..=now + year)?;
        Ok(RolloutTerms {
            component: request.component,
            version: request.version.clone(),
            method,
            deadline,
            canary_nodes: number("canary_nodes", request.canary_nodes, 1, 1..=max_out)?,
            soak_minutes: number("soak_minutes", request.soak_minutes, 60, 0..=10_080)?,
            max_out,
            notice_hours: number("notice_hours", request.notice_hours, notice, 0..=2160)?,
            window_minutes,
            checkpoint_minutes: number(
                "checkpoint_minutes",
                request.checkpoint_minutes,
                5,
                1..=window_minutes / 4,
            )?,
            break_promises: request.break_promises,
            roll_back_canary: request.roll_back_canary,
        })
    }
}

fn check_method(request: &CreateRollout, method: UpdateMethod) -> Result<()> {
    if ![Component::Driver, Component::ContainerToolkit].contains(&request.component) {
        let detail = "Use driver or container_toolkit. The others are upgraded for a whole cluster, with their Helm charts.";
        return Err(Error::invalid("component", detail));
    }
    if method == UpdateMethod::GpuOperator
        && (request.component != Component::Driver || request.gpu_vendor == Some(GpuVendor::Amd))
    {
        return Err(Error::invalid(
            "method",
            "The GPU Operator can change only NVIDIA's driver node by node. Use program.",
        ));
    }
    Ok(())
}
