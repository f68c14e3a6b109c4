//! Lowering the limit of a site or a rack for a period.

use berth_wire::power::CreatePowerCap;

use super::OVERVIEW;
use crate::pages::prelude::*;

fn request(visit: &Visit) -> Result<CreatePowerCap> {
    read!(visit.form, CreatePowerCap { site, rack, watts, starts_at, ends_at, reason })
}

pub async fn show(operator: Operator) -> Reply {
    operator.require(Permission::FleetManage)?;
    let sites = choices(
        operator.services.fleet.sites(&operator.ctx, WHOLE).await?.items.iter().map(|site| &site.name),
    );
    let page = || {
        let page = Page::new("Cap power for a period").under("Power", OVERVIEW).narrow();
        if sites.is_empty() {
            return page.body(view! { <Prerequisite text="A cap is on a site or a rack." href="/admin/new-site" label="Create a site" /> });
        }
        let summary = operator.same_request("/admin/power-caps", request(&operator));
        page.lede("Berth gives spot instances their notice until the planned draw fits. It stops no other work.").body(view! {
            <PostForm submit="Set cap" cancel=OVERVIEW summary=summary>
                <div class="pair">
                    <Select name="site" label="Site" choices=sites />
                    <Input name="rack" label="Rack" optional=true hint="Its name. Without one, the whole site." />
                </div>
                <Input name="watts" label="Limit in watts" kind="number" hint="Below the standing budget, if there is one." />
                <div class="pair">
                    <Input name="starts_at" label="Starts" kind="datetime-local" optional=true hint="Without a time, now." />
                    <Input name="ends_at" label="Ends" kind="datetime-local" />
                </div>
                <Input name="reason" label="Reason" />
            </PostForm>
        })
    };
    operator.render(page).await
}

pub async fn submit(mut operator: Operator) -> Reply {
    operator.require(Permission::FleetManage)?;
    let cap =
        async { operator.services.compute.create_power_cap(&operator.writer()?, request(&operator)?).await }
            .await;
    let Some(cap) = operator.accept(cap)? else { return show(operator).await };
    operator.done(&paths::admin("power-caps", cap.id), "Set the cap.").await
}
