//! Reporting the node under an instance as bad.

use berth_wire::health::ReportNode;

use super::instance::{confirmation, path};
use crate::pages::prelude::*;

fn request(visit: &Visit) -> Result<ReportNode> {
    read!(visit.form, ReportNode { description })
}

pub async fn show(tenant: Tenant) -> Reply {
    tenant.require(Permission::InstanceManage)?;
    let name = tenant.services.compute.instance(&tenant.ctx, &path(&tenant)?).await?.name;
    let project = tenant.project_paths()?;
    let page = || {
        let back = project.instance(&name);
        let summary = tenant.same_request(&format!("{back}/reports"), request(&tenant));
        confirmation("Report the node of", &name, &project)
            .lede("The node is checked while the instance runs on. If it is faulty, the instance restarts on another, and files that are on no home disk or volume are lost.")
            .body(view! {
                <PostForm submit="Report node" cancel=&back summary=summary>
                    <Input name="description" label="What seems wrong" hint="Operators read it." autofocus=true />
                </PostForm>
            })
    };
    tenant.render(page).await
}

pub async fn submit(mut tenant: Tenant) -> Reply {
    tenant.require(Permission::InstanceManage)?;
    let path = path(&tenant)?;
    let reported =
        async { tenant.services.compute.report_node(&tenant.writer()?, &path, request(&tenant)?).await }
            .await;
    let Some(()) = tenant.accept(reported)? else { return show(tenant).await };
    tenant
        .done(&tenant.project_paths()?.instance(path.instance), "Reported. The node is being checked.")
        .await
}
