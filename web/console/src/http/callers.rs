//! The kinds of caller that a page can ask for. Each has a door to pass, and a frame of its own.
//!
//! These doors choose what to show. It is the services that authorize every read and write.

use std::ops::{Deref, DerefMut};

use berth_kernel::{Barrier, Error, Grant, Permission, Result};
use berth_types::{OrgId, ProjectId, Ref};
use berth_wire::{
    iam::Project,
    usage::{Usage, UsageQuery},
};

use super::{Failure, Reply, Visit, WHOLE, session::Place};
use crate::{
    frame::{Page, Sidebar},
    pages::money::{billing::funds_left, spending::standing_notice},
    paths::{OrgPaths, ProjectPaths},
};

const TERMS: &str = "/terms";

pub trait Caller: Sized + Send + 'static {
    fn admit(visit: Visit) -> impl Future<Output = Result<Self, Failure>> + Send;
}

/// Anyone who is signed in, and has accepted the terms in force.
pub struct Person {
    visit: Visit,
}

/// A member of the org in the path, whose sign-in meets its requirements.
pub struct Tenant {
    visit: Visit,
    pub org: Ref<OrgId>,
    pub grant: Grant,
    pub projects: Vec<Project>,
    /// The project in the path, or else the one last looked at. An org may have none.
    pub project: Option<Project>,
}

/// Someone who runs the installation.
pub struct Operator {
    visit: Visit,
}

impl Caller for Visit {
    async fn admit(visit: Visit) -> Result<Self, Failure> {
        Ok(visit)
    }
}

impl Caller for Person {
    async fn admit(visit: Visit) -> Result<Self, Failure> {
        let first = if visit.is_challenged() {
            "/sign-in/second-factor"
        } else if visit.expired {
            return Err(Failure::Expired(visit.way_back));
        } else if !visit.is_signed_in() {
            "/sign-in"
        } else if visit.uri.path() != TERMS && visit.services.iam.terms_to_accept(&visit.ctx).await?.is_some()
        {
            TERMS
        } else {
            return Ok(Self { visit });
        };
        Err(Failure::First(first, visit.way_back))
    }
}

fn pass(barrier: Option<Barrier>) -> Result<()> {
    barrier.map_or(Ok(()), |barrier| Err(Error::Barred(barrier)))
}

impl Caller for Tenant {
    async fn admit(visit: Visit) -> Result<Self, Failure> {
        let Person { visit } = Person::admit(visit).await?;
        let grant = visit.grant_in_path().ok_or(Error::NotFound("org"))?.clone();
        pass(grant.barrier)?;
        let tenant = Self::enter(visit, grant).await?;
        if !tenant.unattended {
            let project = tenant.project.as_ref().map(|project| project.name.clone());
            tenant.session.remember(Place { org: tenant.grant.org_name.clone(), project }).await?;
        }
        Ok(tenant)
    }
}

impl Caller for Operator {
    async fn admit(visit: Visit) -> Result<Self, Failure> {
        let Person { visit } = Person::admit(visit).await?;
        pass(visit.ctx.operator().ok_or(Error::NotFound("page"))?.barrier)?;
        Ok(Self { visit })
    }
}

impl Person {
    /// The org that they last looked at, or else their first. One that bars them comes last.
    pub async fn usual_org(&self) -> Result<Option<Grant>> {
        let last = self.session.place().await?.map(|place| place.org);
        let rank = |grant: &&Grant| (grant.barrier.is_some(), last.as_ref() != Some(&grant.org_name));
        Ok(self.ctx.grants().iter().min_by_key(rank).cloned())
    }

    /// Why the caller cannot change their account, for a disabled button.
    pub fn confinement(&self) -> Option<String> {
        let why = "You signed in through an org's provider, which opens only that org. To change your \
                   account, sign in with your password. A password reset gives you one.";
        self.ctx.confined_to().map(|_| why.to_owned())
    }

    /// For a form that changes how the account is signed in to, so that nobody fills it in for nothing.
    pub fn require_confirmed(&self) -> Result<()> {
        self.confinement().map_or_else(|| self.ctx.check_confirmed(), |why| Err(Error::Forbidden(why)))
    }

    /// A personal page keeps the sidebar that the person came from.
    pub async fn render(&self, page: impl FnOnce() -> Page) -> Reply {
        let personal = || page().personal();
        match self.usual_org().await?.filter(|grant| grant.barrier.is_none()) {
            Some(grant) => Tenant::enter(self.visit.clone(), grant).await?.render(personal).await,
            None if self.ctx.is_operator() => {
                self.render_framed(Sidebar::operator(&self.ctx), personal).await
            }
            None => self.render_framed(Sidebar::without_org(), personal).await,
        }
    }
}

impl Tenant {
    pub(crate) async fn enter(visit: Visit, grant: Grant) -> Result<Self> {
        let (iam, org) = (&visit.services.iam, Ref::from(grant.org));
        let projects = iam.projects(&visit.ctx, &org, WHOLE).await?.items;
        let project = if visit.has_param("project") {
            Some(iam.project(&visit.ctx, &org, &visit.param("project")?).await?)
        } else {
            let last = visit.session.place().await?.filter(|place| place.org == grant.org_name);
            let last = last.and_then(|place| place.project);
            let rank = |project: &&Project| {
                let unreadable = grant.refusal(Permission::InstanceRead, Some(project.id)).is_some();
                (unreadable, last.as_ref() != Some(&project.name), project.name != "default")
            };
            projects.iter().min_by_key(rank).cloned()
        };
        Ok(Self { visit, org, grant, projects, project })
    }

    pub fn project(&self) -> Result<&Project> {
        self.project.as_ref().ok_or(Error::NotFound("project"))
    }

    pub fn project_ref(&self) -> Result<Ref<ProjectId>> {
        Ok(self.project()?.id.into())
    }

    pub fn paths(&self) -> OrgPaths {
        OrgPaths::new(&self.grant.org_name)
    }

    pub fn project_paths(&self) -> Result<ProjectPaths> {
        Ok(self.paths().project(&self.project()?.name))
    }

    /// Why the caller lacks a permission, for a disabled button: in the project of the path, or else everywhere.
    pub fn lacks(&self, permission: Permission) -> Option<String> {
        let project = self.project.as_ref().filter(|_| self.has_param("project"));
        self.grant.refusal(permission, project.map(|project| project.id))
    }

    /// For a page that is only a form, which nobody should fill in just to be refused.
    pub fn require(&self, permission: Permission) -> Result<()> {
        self.lacks(permission).map_or(Ok(()), |refusal| Err(Error::Forbidden(refusal)))
    }

    /// Whether the caller holds the permission in the org or in any of its projects.
    pub fn holds(&self, permission: Permission) -> bool {
        self.grant.refusal(permission, None).is_none()
    }

    pub fn holds_in(&self, permission: Permission, project: ProjectId) -> bool {
        self.grant.refusal(permission, Some(project)).is_none()
    }

    /// The current project if the caller holds the permission there, or else the first where they do.
    pub fn project_with(&self, permission: Permission) -> Option<&Project> {
        self.project.iter().chain(&self.projects).find(|project| self.holds_in(permission, project.id))
    }

    pub fn paths_with(&self, permission: Permission) -> Option<ProjectPaths> {
        self.project_with(permission).map(|project| self.paths().project(&project.name))
    }

    /// Usage in the projects where the caller may read it, or `None` if there are none.
    pub async fn readable_usage(&self, query: &UsageQuery) -> Result<Option<Usage>> {
        if !self.holds(Permission::UsageRead) {
            return Ok(None);
        }
        self.services.billing.usage(&self.ctx, &self.org, query).await.map(Some)
    }

    /// For a form that gives access, so that its caller confirms who they are before typing.
    pub fn require_sensitive(&self, permission: Permission) -> Result<()> {
        self.require(permission)?;
        self.ctx.check_sensitive()
    }

    pub async fn render(&self, page: impl FnOnce() -> Page) -> Reply {
        let standing = if self.holds(Permission::BillingRead) {
            Some(self.services.compute.standing(&self.ctx, &self.org).await?)
        } else {
            None
        };
        let page = || match &standing {
            Some(standing) => page().standing(funds_left(self, standing), standing_notice(self, standing)),
            None => page(),
        };
        self.render_framed(Sidebar::tenant(self), page).await
    }
}

impl Operator {
    /// Why the caller's role lacks a permission, for a disabled button.
    pub fn lacks(&self, permission: Permission) -> Option<String> {
        self.ctx.operator()?.refusal(permission)
    }

    /// For a page that is only a form.
    pub fn require(&self, permission: Permission) -> Result<()> {
        self.lacks(permission).map_or(Ok(()), |refusal| Err(Error::Forbidden(refusal)))
    }

    /// As [`Tenant::require_sensitive`].
    pub fn require_sensitive(&self, permission: Permission) -> Result<()> {
        self.require(permission)?;
        self.ctx.check_sensitive()
    }

    pub async fn render(&self, page: impl FnOnce() -> Page) -> Reply {
        self.render_framed(Sidebar::operator(&self.ctx), page).await
    }
}

macro_rules! is_a_visit {
    ($($caller:ty),+) => {$(
        impl Deref for $caller {
            type Target = Visit;

            fn deref(&self) -> &Visit {
                &self.visit
            }
        }

        impl DerefMut for $caller {
            fn deref_mut(&mut self) -> &mut Visit {
                &mut self.visit
            }
        }
    )+};
}

is_a_visit!(Person, Tenant, Operator);
