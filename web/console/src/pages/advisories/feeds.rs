//! The feeds of bulletins: their list, and adding one.

use berth_wire::advisories::{AdvisoryFeed, CreateAdvisoryFeed};

use super::{LIST, badge};
use crate::pages::{prelude::*, shared::names::NAME_HINT};

const FEEDS: &str = "/admin/advisories?tab=feeds";

pub(super) fn table(operator: &Operator, feeds: &[AdvisoryFeed]) -> AnyView {
    let unless = operator.lacks(Permission::FleetManage);
    let place = |feed: &AdvisoryFeed| {
        feed.url.clone().unwrap_or_else(|| "The folder in the server's settings".to_owned())
    };
    let table = Table::new("Feeds", feeds)
        .keyed(|feed| feed.id)
        .column("Feed", |feed| two_lines(strong(&feed.name), Some(place(feed))))
        .column("State", |feed| match (feed.problems.is_empty(), feed.read_at) {
            (false, _) => badge(Tone::Bad, "Has a problem"),
            (true, None) => badge(Tone::Busy, "Being read"),
            (true, Some(_)) => badge(Tone::Good, "In order"),
        })
        .wide()
        .column("Last read", |feed| or_dash(feed.read_at.map(really_when)))
        .wide()
        .number("Every", |feed| count(feed.period_minutes, "minute"))
        .wide()
        .number("Files", |feed| grouped(feed.files))
        .actions(|feed| {
            let here = paths::admin("feeds", &feed.name);
            let fixed = unless.clone().or(feed.url.is_none().then(|| "It is a setting of the server.".to_owned()));
            view! {
                <ActionButton action=format!("{here}/check") label="Read now" unless=unless.clone() />
                <ActionButton action=format!("{here}/delete") label="Remove" unless=fixed />
            }
        })
        .or(view! { <Empty icon=LuRss title="No feeds" text="Add a vendor's CSAF feed, and its bulletins come in by themselves." /> });
    let problems =
        feeds.iter().flat_map(|feed| feed.problems.iter().map(|problem| format!("{}: {problem}", feed.name)));
    let problems = problems.map(|text| view! { <Notice tone=Tone::Warning text=text /> }).collect_view();
    view! { {table} {problems} <div><LinkButton href="/admin/new-feed" label="Add a feed" icon=LuPlus unless=unless /></div> }.into_any()
}

fn request(visit: &Visit) -> Result<CreateAdvisoryFeed> {
    read!(visit.form, CreateAdvisoryFeed { name, url, period_minutes })
}

pub async fn show(operator: Operator) -> Reply {
    operator.require(Permission::FleetManage)?;
    let page = || {
        let summary = operator.same_request("/admin/advisory-feeds", request(&operator));
        let hint = "Of a provider-metadata.json, a ROLIE feed, a changes.csv, an index.txt or one bulletin.";
        Page::new("Add a feed")
            .under("Advisories", LIST)
            .narrow()
            .lede("Berth reads it at once, and then on its schedule.")
            .body(view! {
                <PostForm submit="Add feed" cancel=FEEDS summary=summary>
                    <Input name="name" label="Name" hint=NAME_HINT autofocus=true />
                    <Input name="url" label="Address" kind="url" hint=hint />
                    <Input name="period_minutes" label="Minutes between readings" kind="number" value="60" />
                </PostForm>
            })
    };
    operator.render(page).await
}

pub async fn submit(mut operator: Operator) -> Reply {
    operator.require(Permission::FleetManage)?;
    let added =
        async { operator.services.advisories.create_feed(&operator.writer()?, request(&operator)?).await }
            .await;
    let Some(feed) = operator.accept(added)? else { return show(operator).await };
    operator.done(FEEDS, format!("Added the feed {}.", feed.name)).await
}

pub async fn check(operator: Operator) -> Reply {
    let asked = operator.services.advisories.check_feed(&operator.writer()?, &operator.param("feed")?).await;
    operator.report(asked, FEEDS, "Berth is reading the feed.").await
}

pub async fn delete(operator: Operator) -> Reply {
    let deleted =
        operator.services.advisories.delete_feed(&operator.writer()?, &operator.param("feed")?).await;
    operator.report(deleted, FEEDS, "Removed the feed. Its advisories stay.").await
}
