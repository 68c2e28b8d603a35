//! `list_alerts`: the alerts of the window.

use async_trait::async_trait;

use super::{Call, Misuse, Output, Tool, ToolSpec, spec};
use crate::domain::{Capability, Query};

pub struct ListAlerts;

#[async_trait]
impl Tool for ListAlerts {
    fn spec(&self) -> ToolSpec {
        spec("list_alerts", "List alerts.", &[])
    }

    fn needs(&self) -> &[Capability] {
        &[Capability::Alerts]
    }

    async fn run(&self, call: &Call<'_>) -> Result<Output, Misuse> {
        Ok(call.gather(Query::Alerts).await?.into())
    }
}
