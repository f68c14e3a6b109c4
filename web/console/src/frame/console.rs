//! The frame of both consoles.

use berth_iam::MOST_COUNTED;
use berth_islands::Live;
use icondata_lu::{LuBell, LuMenu};
use leptos::prelude::*;

use super::{
    Page, Sidebar,
    document::{DemoNote, document, footer},
    page::Updates,
};
use crate::{
    http::{Visit, session::Flash},
    kit::{Icon, Notice, Tone, link},
};

pub fn console(visit: &Visit, sidebar: Sidebar, flash: Option<Flash>, mut page: Page) -> AnyView {
    let area = if sidebar.for_operator { "console operator" } else { "console tenant" };
    let root = sidebar.root.clone().filter(|_| !page.personal);
    let title = root.iter().fold(page.title.clone(), |title, root| format!("{title} · {}", root.0));
    let crumbs = root.into_iter().chain(page.trail.clone());
    let crumbs = crumbs.map(|(name, href)| view! { <li>{link(href, name)}</li> }).collect_view();

    // The answer to a POST cannot be fetched again, and under a support grant each fetch is an audit event.
    let still = visit.form.posted || visit.grant_in_path().is_some_and(|grant| grant.support);
    let events = sidebar.events.clone().filter(|_| !still).and_then(|events| match page.updates {
        Updates::Never => None,
        Updates::Live => Some(events),
        Updates::Brisk => Some(events + "?brisk"),
    });
    let flash = flash.map(|flash| match flash {
        Flash::Done(text) => view! { <Notice tone=Tone::Good text=text urgent=true /> },
        Flash::Refused(text) => view! { <Notice tone=Tone::Bad text=text urgent=true /> },
    });
    let notice = sidebar.notice.clone().filter(|_| !page.personal);
    let notice = notice.map(|text| view! { <Notice tone=Tone::Warning text=text /> });
    let (current, width) = (page.title.clone(), if page.narrow { "narrow" } else { "broad" });
    let funds = page.funds.take();
    let body = view! {
        <a class="skip button" href="#main">"Skip to the content"</a>
        {sidebar.view(visit, &page)}
        <header class="bar">
            <button type="button" class="button quiet opener" popovertarget="sidebar" aria-label="Menu">
                <Icon icon=LuMenu />
            </button>
            <nav class="crumbs" aria-label="Breadcrumbs">
                <ol>{crumbs} <li aria-current="page">{current}</li></ol>
            </nav>
            {funds}
            {events.map(|events| view! { <Live events=events /> })}
            {bell(visit.unread)}
            <DemoNote shown=visit.settings().demo.is_some() />
        </header>
        <main id="main" class=width>{notice} {flash} {page.view()}</main>
        {footer(&visit.branding)}
    };
    document(&visit.branding, &title, area, body)
}

fn bell(unread: i64) -> AnyView {
    let figure = if unread < MOST_COUNTED { unread.to_string() } else { format!("{}+", MOST_COUNTED - 1) };
    let label =
        if unread > 0 { format!("Notifications, {figure} unread") } else { "Notifications".to_owned() };
    view! {
        <a id="bell" class="button quiet bell" href="/notifications" aria-label=label data-live="">
            <Icon icon=LuBell /> {(unread > 0).then(|| view! { <b>{figure}</b> })}
        </a>
    }
    .into_any()
}
