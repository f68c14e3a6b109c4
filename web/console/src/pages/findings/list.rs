//! The findings that wait for an operator, or those that one has acknowledged.

use berth_wire::findings::{FindingFilter, FindingKind, FindingState};

use crate::pages::prelude::*;

pub async fn show(operator: Operator) -> Reply {
    let mut filter = read!(operator.form, FindingFilter { kind, state, acknowledged })?;
    let acknowledged = *filter.acknowledged.get_or_insert(false);
    let findings =
        operator.services.compute.findings(&operator.ctx, &filter, &operator.sortable_paging()).await?;
    let page = || {
        let (title, text) = match acknowledged {
            false => ("Nothing waits", "Berth mails each new finding. If you set a filter, clear it."),
            true => ("None is acknowledged", "They are kept for 90 days. If you set a filter, clear it."),
        };
        let table = Sorted::page(&findings).by("State", |one| one.state).by("Times", |one| one.times).by("Last seen", |one| one.last_seen_at).table("Findings")
            .keyed(|finding| finding.id)
            .choosing("/admin/acknowledge-findings".to_owned(), &[("acknowledge", "Acknowledge")], |finding| {
                let may = !acknowledged && operator.lacks(berth_compute::keeper_of(finding.kind)).is_none();
                may.then(|| (finding.id.to_string(), finding.subject.clone()))
            })
            .column("Finding", |finding| {
                let about = joined([Some(finding.kind.label()), finding.org.as_deref()].into_iter().flatten());
                view! { <div class="breaks">{two_lines(link(paths::admin("findings", finding.id), &finding.subject), about)}</div> }
            })
            .column("State", |finding| state(finding.state))
            .wide()
            .column("Cluster", |finding| or_dash(finding.cluster.clone()))
            .wide()
            .number("Times", |finding| grouped(finding.times))
            .wide()
            .number("Last seen", |finding| when(finding.last_seen_at))
            .or(view! { <Empty icon=LuRadar title=title text=text /> });
        let which = vec![Choice::new("", "Not acknowledged"), Choice::new("true", "Acknowledged")];
        Page::new("Findings").live().lede("Changes to the clusters that Berth did not make, and signs of abuse.").body(view! {
            <Filters>
                <PickFilter name="acknowledged" label="Acknowledged or not" choices=which />
                <PickFilter name="kind" label="Kind" any="Any kind" choices=labelled(FindingKind::ALL) />
                <PickFilter name="state" label="State" any="Any state" choices=labelled(FindingState::ALL) />
            </Filters>
            {table}
        })
    };
    operator.render(page).await
}
