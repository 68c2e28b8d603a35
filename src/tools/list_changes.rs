//! `list_changes`: deploys and other changes.

use async_trait::async_trait;

use super::{Argument, Call, Misuse, Output, Tool, ToolSpec, spec};
use crate::domain::{Capability, Query};

pub struct ListChanges;

#[async_trait]
impl Tool for ListChanges {
    fn spec(&self) -> ToolSpec {
        spec("list_changes", "List deploys and other changes.", &[Argument::SINCE])
    }

    fn needs(&self) -> &[Capability] {
        &[Capability::Changes]
    }

    async fn run(&self, call: &Call<'_>) -> Result<Output, Misuse> {
        Ok(call.gather(Query::Changes).await?.into())
    }
}
