//! The sidebar. It and its menus are popovers, so they open and close without any script.

use berth_islands::{Destination, Palette};
use icondata_lu::{
    LuActivity, LuArrowLeftRight, LuBookOpen, LuCheck, LuChevronRight, LuChevronsUpDown, LuKeyRound,
    LuLockKeyhole, LuLogOut, LuSearch, LuSlidersHorizontal, LuTerminal, LuUserRound,
};
use leptos::prelude::*;

use super::{
    Page, Sidebar,
    document::masthead,
    navigation::{Alternative, Entry, Switcher},
};
use crate::{
    http::Visit,
    kit::{ActionButton, Icon, Look},
};

impl Sidebar {
    pub(super) fn view(self, visit: &Visit, page: &Page) -> AnyView {
        let is_current = |entry: &Entry| {
            entry.href == visit.uri.path() || page.trail.iter().any(|crumb| crumb.1 == entry.href)
        };
        // All of them would not fit a window, so only the first and the one with this page start open.
        let group = |name: &'static str, entries: &[Entry], is_first: bool| {
            let links = entries.iter().map(|entry| entry.view(is_current(entry))).collect_view();
            if name.is_empty() {
                return links.into_any();
            }
            let open = is_first || entries.iter().any(is_current);
            view! { <details open=open><summary>{name} <Icon icon=LuChevronRight /></summary> {links}</details> }.into_any()
        };
        let first = self.groups.iter().map(|group| group.0).find(|name| !name.is_empty());
        let groups = self
            .groups
            .iter()
            .map(|(name, entries)| group(name, entries, Some(*name) == first))
            .collect_view();
        let (own, other_console) = (self.own_entries(), self.other_console(visit));
        let destinations = self.destinations(&[other_console.as_slice(), &own].concat());
        let own = (group("You", &own, false), other_console.map(|entry| entry.view(false)));
        view! {
            <aside id="sidebar" class="sidebar" popover="auto" aria-label="Sidebar">
                <div class="masthead">
                    {masthead(&visit.branding, if self.for_operator { "/admin" } else { "/" })}
                    {self.for_operator.then(|| view! { <span class="area">"Operator"</span> })}
                </div>
                {(!self.switchers.is_empty()).then(|| view! {
                    <div class="switchers">
                        {self.switchers.into_iter().map(Switcher::view).collect_view()}
                    </div>
                })}
                <div class="jump-slot">
                    <Palette destinations=destinations search=self.search.clone() />
                    {self.search.map(|href| view! { <a class="jump" href=href><Icon icon=LuSearch /> "Search"</a> })}
                </div>
                <nav aria-label="Pages">{groups}</nav>
                <nav class="own" aria-label="Your account">{own}</nav>
                <div class="me">
                    <span>{visit.ctx.actor().name().map(str::to_owned)}</span>
                    <ActionButton action="/sign-out" label="Sign out" icon=LuLogOut look=Look::Quiet />
                </div>
            </aside>
        }
        .into_any()
    }

    fn other_console(&self, visit: &Visit) -> Option<Entry> {
        let way = match (self.for_operator, visit.ctx.grants().is_empty()) {
            (true, true) => Some(("Tenant console", "/new-org")),
            (true, false) => Some(("Tenant console", "/")),
            (false, _) => visit.ctx.is_operator().then_some(("Operator console", "/admin")),
        };
        way.map(|(label, href)| Entry { label, icon: LuArrowLeftRight, href: href.to_owned() })
    }

    /// What belongs to the user, in either console.
    fn own_entries(&self) -> Vec<Entry> {
        let always = [
            ("Account", LuUserRound, "/account"),
            ("Preferences", LuSlidersHorizontal, "/preferences"),
            ("Security", LuLockKeyhole, "/security"),
            ("API tokens", LuKeyRound, "/tokens"),
            ("SSH keys", LuTerminal, "/ssh-keys"),
            ("API reference", LuBookOpen, "/v1/docs"),
        ];
        let status = (!self.for_operator).then_some(("Status", LuActivity, "/status"));
        let entries = always.into_iter().chain(status);
        entries.map(|(label, icon, href)| Entry { label, icon, href: href.to_owned() }).collect()
    }

    fn destinations(&self, own: &[Entry]) -> Vec<Destination> {
        let place = |label: &str, group: &str, href: &str| Destination {
            label: label.to_owned(),
            group: group.to_owned(),
            href: href.to_owned(),
        };
        let groups =
            self.groups.iter().map(|(name, entries)| (*name, &entries[..])).chain([("Account", own)]);
        let pages =
            groups.flat_map(|(name, entries)| entries.iter().map(move |e| place(e.label, name, &e.href)));
        let others = self.switchers.iter().flat_map(|switcher| {
            switcher.options.iter().map(move |option| place(&option.label, switcher.kind, &option.href))
        });
        let actions = self.actions.iter().map(|(label, href)| place(label, "Action", href));
        pages
            .chain(actions)
            .chain(others)
            .chain([place("Notifications", "Account", "/notifications")])
            .collect()
    }
}

impl Entry {
    fn view(&self, current: bool) -> AnyView {
        view! {
            <a href=self.href.clone() aria-current=current.then_some("page")>
                <Icon icon=self.icon /> {self.label}
            </a>
        }
        .into_any()
    }
}

impl Switcher {
    fn view(self) -> AnyView {
        let option = |Alternative { label, note, href, current }| {
            view! {
                <a href=href aria-current=current.then_some("true")>
                    <Icon icon=LuCheck />
                    <span>{label}</span>
                    <small>{note}</small>
                </a>
            }
        };
        view! {
            <button type="button" popovertarget=self.id>
                <small>{self.kind}</small>
                <span>{self.current}</span>
                <Icon icon=LuChevronsUpDown />
            </button>
            <div id=self.id class="menu" popover="auto">
                <div class="options">{self.options.into_iter().map(option).collect_view()}</div>
                {self.last.view(false)}
            </div>
        }
        .into_any()
    }
}
