//! Asking an org for access to its workloads.

use berth_wire::access::{RequestSupport, SupportAccess};

use crate::pages::prelude::*;

fn request(visit: &Visit) -> Result<RequestSupport> {
    read!(visit.form, RequestSupport { reason, access, hours })
}

pub async fn show(operator: Operator) -> Reply {
    operator.require_sensitive(Permission::SupportRequest)?;
    let org = operator.services.iam.org(&operator.ctx, &operator.param("org")?).await?;
    let (back, most) = (paths::admin("orgs", &org.name), operator.services.iam.settings().support_hours);
    let page = || {
        let summary = operator.same_request(&format!("{back}/support-grants"), request(&operator));
        Page::new("Ask for access")
            .under("Orgs", "/admin/orgs")
            .under(&org.display_name, &back)
            .narrow()
            .lede("The org's owners and admins decide. Its audit log records what you open and do.")
            .body(view! {
                <PostForm submit="Send request" cancel=&back summary=summary>
                    <Input name="reason" label="Reason" hint="The org sees it." autofocus=true />
                    <Radios name="access" label="Access" choices=labelled(SupportAccess::ALL) value=SupportAccess::Read.as_str() />
                    <Input
                        name="hours"
                        label="Hours"
                        kind="number"
                        value=most.to_string()
                        hint=format!("From the approval, and at most {most}.")
                    />
                </PostForm>
            })
    };
    operator.render(page).await
}

pub async fn submit(mut operator: Operator) -> Reply {
    let grant = async {
        operator
            .services
            .iam
            .request_support(&operator.writer()?, &operator.param("org")?, request(&operator)?)
            .await
    }
    .await;
    let Some(grant) = operator.accept(grant)? else { return show(operator).await };
    operator.done("/admin/support", format!("Asked {} for access.", grant.org)).await
}
