//! Who is connected to which instance, and whether they still may be.

use berth_compute::{
    InstancePath, Program, Services,
    orchestrator::{Input, Output},
};
use berth_kernel::{Ctx, Error, Origin, Result, audit::Renew};
use futures::stream::BoxStream;
use russh::keys::PublicKey;

#[derive(Clone)]
pub(crate) struct Visit {
    services: Services,
    ctx: Ctx,
    path: InstancePath,
}

impl Visit {
    /// For a key whose signature has been checked. `user` is `INSTANCE.PROJECT.ORG`.
    pub(crate) async fn begin(
        services: &Services,
        key: &PublicKey,
        user: &str,
        origin: Origin,
    ) -> Result<Self> {
        let ctx = services.iam.authenticate_ssh_key(key, origin).await?;
        services.iam.limit_caller(origin, Some(&ctx))?;
        let path = path(user).ok_or(Error::NotFound("instance"))?;
        let connected = services.compute.connect(&ctx, &path).await;
        if let Err(refusal) = &connected {
            let reason = refusal.to_string();
            services
                .audit
                .answered(&ctx, ("SSH", user), Some(&path.org), refusal.status(), Some(&reason))
                .await;
        }
        Ok(Self { services: services.clone(), ctx, path: connected? })
    }

    pub(crate) async fn open(
        self,
        program: Program,
        input: BoxStream<'static, Input>,
    ) -> Result<BoxStream<'static, Output>> {
        let (iam, compute) = (&self.services.iam, &self.services.compute);
        iam.limit_caller(self.ctx.origin_or_new(), Some(&self.ctx))?;
        compute.open_session(&iam.renew(&self.ctx).await?, &self.path, &program, input).await
    }

    pub(crate) async fn until_refused(self) -> Error {
        self.services.compute.until_refused(&self.ctx, &self.path).await
    }
}
pub(crate) fn path(user: &str) -> Option<InstancePath> {
    let [instance, project, org] = user.split('.').collect::<Vec<_>>()[..] else { return None };
    Some(InstancePath {
        org: org.parse().ok()?,
        project: project.parse().ok()?,
        instance: instance.parse().ok()?,
    })
}
