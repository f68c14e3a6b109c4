//! What a member can reach, whose permissions may hold in single projects only.

use berth_types::ProjectId;
use berth_wire::{
    iam::Project,
    usage::{Usage, UsageQuery},
};

use crate::pages::prelude::*;

impl Tenant {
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

    pub fn paths_with(&self, permission: Permission) -> Option<paths::ProjectPaths> {
        self.project_with(permission).map(|project| self.paths().project(&project.name))
    }

    /// Usage in the projects where the caller may read it, or `None` if there are none.
    pub(crate) async fn readable_usage(&self, query: &UsageQuery) -> Result<Option<Usage>> {
        if !self.holds(Permission::UsageRead) {
            return Ok(None);
        }
        self.services.billing.usage(&self.ctx, &self.org, query).await.map(Some)
    }

    /// For a form that gives access, so that its caller confirms who they are before typing.
    pub(crate) fn require_sensitive(&self, permission: Permission) -> Result<()> {
        self.require(permission)?;
        self.ctx.check_sensitive()
    }
}
