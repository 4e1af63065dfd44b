use super::Options;
use convlane::{Error, Result};

#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub(super) fn run(self, _options: &Options) -> Result<()> {
        Err(Error::invalid("this command is not written yet"))
    }
}
