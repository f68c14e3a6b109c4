//! Holding a node from sale or draining it, and releasing a hold.

use berth_wire::fleet::CreateHold;

use super::node;
use crate::pages::prelude::*;

pub(super) fn request(visit: &Visit) -> Result<CreateHold> {
    read!(visit.form, CreateHold { reason, drain })
}

pub async fn show(operator: Operator) -> Reply {
    let node = node::to_manage(&operator).await?;
    let page = || {
        let back = node::path(&node);
        let summary = operator.same_request(&format!("{back}/holds"), request(&operator));
        node::form_page("Hold or drain", &node)
            .lede("No new instance is placed on it until the hold is released.")
            .body(view! {
                <PostForm submit="Hold node" cancel=&back summary=summary>
                    {fields("Its instances")}
                </PostForm>
            })
    };
    operator.render(page).await
}

/// `instances` is the label of the choice of what happens to them.
pub(super) fn fields(instances: &'static str) -> AnyView {
    let kinds = vec![
        Choice::new(false, "Run on").note("They stay until their tenants stop them."),
        Choice::new(true, "Are drained")
            .note("They restart on other nodes, and lose the files that are on no home disk or volume. That counts against their SLA."),
    ];
    view! {
        <Radios name="drain" label=instances choices=kinds value="false" />
        <Input name="reason" label="Reason" />
    }
    .into_any()
}

pub async fn submit(mut operator: Operator) -> Reply {
    operator.require(Permission::FleetManage)?;
    let node = operator.param("node")?;
    let answer =
        async { operator.services.fleet.hold_node(&operator.writer()?, &node, request(&operator)?).await }
            .await;
    let Some(_) = operator.accept(answer)? else { return show(operator).await };
    operator.done(&paths::admin("nodes", node), "The node is off sale.").await
}

pub async fn release(operator: Operator) -> Reply {
    let node = operator.param("node")?;
    let released =
        operator.services.fleet.release_hold(&operator.writer()?, &node, operator.param("hold")?).await;
    operator.report(released, &paths::admin("nodes", node), "Released the hold.").await
}
