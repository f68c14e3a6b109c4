//! The frame outside the consoles: signing in, the price list, the status, and errors.

use berth_iam::Branding;
use berth_types::RequestId;
use icondata_lu::{LuCircleAlert, LuCloudOff, LuHourglass, LuLock, LuSearchX};
use leptos::prelude::*;

use super::{
    Page,
    document::{DemoNote, document, footer, masthead},
};
use crate::{
    http::Visit,
    kit::{Icon, link},
};

pub fn public(visit: &Visit, page: Page) -> AnyView {
    let entrance = if visit.is_signed_in() { link("/", "Console") } else { link("/sign-in", "Sign in") };
    let mailbox = visit.settings().demo.as_ref().map(|_| link("/mailbox", "Mail"));
    let (title, width) = (page.title.clone(), if page.narrow { "narrow" } else { "broad" });
    let body = view! {
        <header class="bar">
            {masthead(&visit.branding, "/")}
            <DemoNote shown=visit.settings().demo.is_some() />
            <nav aria-label="Site">
                {link("/pricing", "Prices")} {link("/status", "Status")} {link("/v1/docs", "API")} {mailbox} {entrance}
            </nav>
        </header>
        <main class=width>{page.view()}</main>
        {footer(&visit.branding)}
    };
    document(&visit.branding, &title, "public", body)
}

/// It needs no session and no database, either of which may be what failed.
pub fn error_page(status: u16, detail: String, request_id: RequestId, branding: &Branding) -> String {
    let (title, icon, advice) = match status {
        403 => ("Not allowed", LuLock, None),
        404 => (
            "Not found",
            LuSearchX,
            Some("It may have been deleted, or belong to an org that you are not in."),
        ),
        429 => ("Too many requests", LuHourglass, None),
        500.. => {
            ("The server could not answer", LuCloudOff, Some("Running instances do not depend on this page."))
        }
        _ => ("That did not work", LuCircleAlert, None),
    };
    let support = branding.brand.support_email.as_ref();
    let body = view! {
        <header class="bar">{masthead(branding, "/")}</header>
        <main class="failure">
            <Icon icon=icon />
            <h1>{title}</h1>
            <p>{detail} " " {advice}</p>
            <div class="inline">
                <a class="button primary" href="/">"Back to the console"</a>
                {(status >= 500).then(|| view! { <a class="button" href="/status">"See the status"</a> })}
                {support.map(|address| view! { <a class="button" href=address.mailto()>"Write to support"</a> })}
            </div>
            <p class="faint">{format!("Error {status}, request ")} <code>{request_id.to_string()}</code></p>
        </main>
    };
    format!("<!DOCTYPE html>{}", document(branding, title, "public", body).to_html())
}
